import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from roadsight import Camera, InputError, Rig
from roadsight.calibration.board import Board
from roadsight.calibration.calibrate import Sightings, calibrate, sight

CAMERA, SIZE, BASELINE = Camera(600, 600, 330, 235), (640, 480), 0.09
BOARDS = [Board(9, 6, 0.024), Board(9, 6, 0.028, "4x4_50")]


def page(board):
    """The printed page, and its pixels a metre."""
    image = Image.open(io.BytesIO(board.printed("a4", "PNG")))
    return np.array(image.convert("L")), image.info["dpi"][0] / 0.0254


def poses(rng, count, tilt=0.45):
    return [
        (rng.uniform(-1, 1, 3) * (tilt, tilt, 0.3), rng.uniform((-0.13, -0.14, 0.52), (-0.06, -0.06, 0.7)))
        for _ in range(count)
    ]


def photographs(board, rng, count=9):
    """The printed page as two ideal cameras see it."""
    image, per_metre = page(board)
    image, per_metre = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), per_metre / 4
    for index, (turn, shift) in enumerate(poses(rng, count)):
        axes = cv2.Rodrigues(turn)[0][:, :2] / per_metre
        warps = [CAMERA.scaled(2, 2).matrix @ np.column_stack([axes, shift - (x, 0, 0)]) for x in (0, BASELINE)]
        views = [cv2.warpPerspective(image, warp, (1280, 960), borderValue=150) for warp in warps]
        yield str(index), [cv2.resize(view, SIZE, interpolation=cv2.INTER_AREA) for view in views]


def projected(rng, count, tilt=0.45):
    distortion = np.array([-0.2, 0.05, 0, 0, 0])
    views = [
        [
            cv2.projectPoints(BOARDS[0].points, turn, shift - (x, 0, 0), CAMERA.matrix, distortion)[0][:, 0]
            for x in (0, BASELINE)
        ]
        for turn, shift in poses(rng, count, tilt)
    ]
    return Sightings(BOARDS[0], SIZE, list(map(str, range(count))), views + rng.normal(0, 0.1, np.shape(views)), [])


@pytest.mark.parametrize("board", BOARDS)
def test_a_printed_board_has_its_true_size(board):
    image, per_metre = page(board)
    corners = board.find(image)
    assert np.array(image.shape) / per_metre == pytest.approx((0.21, 0.297), abs=2e-4)
    assert np.ptp(corners, axis=0) / per_metre == pytest.approx(np.ptp(board.points[:, :2], axis=0), abs=1e-4)
    assert board.printed("a4").startswith(b"%PDF")
    with pytest.raises(InputError, match="does not fit"):
        Board(9, 6, 0.05).printed("a4")


@pytest.mark.parametrize("board", BOARDS)
def test_from_the_printed_page_to_the_rig(board, rng):
    views = list(photographs(board, rng))
    views[0][1][1][:, 380:] = views[0][1][1][:, :260] = 150  # part of the board is hidden from one camera
    result = calibrate(sight(views, board))
    assert result.views + len(result.sightings.missed) == 9
    assert result.rig.model == "pinhole"
    assert (result.rig.baseline_m, result.rig.camera.fx) == pytest.approx((BASELINE, CAMERA.fx), rel=0.01)


def test_a_reversed_board_is_turned_round():
    corners = BOARDS[0].points[:, :2] * 1000
    assert np.array_equal(BOARDS[0].ordered_like(corners[::-1], corners + 40), corners)


def test_bad_and_moved_views_are_named(rng):
    sightings = projected(rng, 12)
    sightings.corners[3, 0] = rng.permutation(sightings.corners[3, 0])
    sightings.corners[7, 1, :, 1] += 2.5
    result = calibrate(sightings)
    assert (result.dropped, result.moved) == (["3"], ["7"])
    assert result.rig.baseline_m == pytest.approx(BASELINE, rel=0.005)
    assert result.rig.optics.left.distortion[0] == pytest.approx(-0.2, abs=0.05)
    assert "top right" in result.advice[0]


def test_views_that_settle_nothing_are_refused(rng):
    with pytest.raises(InputError, match="too alike"):
        calibrate(projected(rng, 8, tilt=0))
    with pytest.raises(InputError, match="found in 3 of 3"):
        sight(photographs(BOARDS[0], rng, 3), BOARDS[0])


@pytest.mark.parametrize(("model", "most_px"), [("fisheye", 0.5), ("pinhole", 0.3)])
def test_real_boards(data, cli, tmp_path, model, most_px):
    sides = [data / "boards" / model / f"{side}*" for side in ("left", "right")]
    _, out, _ = cli(
        "rig", "calibrate", *sides, "--board", "9x6", "--square", "24.23mm", "--out", tmp_path / "rig.yaml", "--json"
    )
    result = json.loads(out)
    assert (result["model"], Rig.load(tmp_path / "rig.yaml").baseline_m) == (model, result["baseline_m"])
    assert result["row_error_px"] < most_px
    assert model == "pinhole" or result["baseline_m"] == pytest.approx(0.110, rel=0.03)
    assert (tmp_path / "rig-coverage.png").exists()
    if model == "pinhole":  # a board's repeating squares must not pass for a row error
        plain = ("--model", "none", "--stereo", "sgbm", "--save", "objects", "--out", tmp_path)
        assert cli("run", *sides, "--calib", tmp_path / "rig.yaml", *plain)[0] == 0


def test_one_lens_alone(cli, tmp_path, rng):
    for name, (left, _) in photographs(BOARDS[0], rng):
        cv2.imwrite(str(tmp_path / f"{name}.png"), left)
    arguments = (
        "rig",
        "lens",
        tmp_path,
        "--board",
        "9x6",
        "--out",
        tmp_path / "out" / "left.yaml",
        "--json",
        "--square",
    )
    assert json.loads(cli(*arguments, "24mm")[1])["fx"] == pytest.approx(CAMERA.fx, rel=0.01)
    assert "with its unit" in cli(*arguments, "24")[2]
