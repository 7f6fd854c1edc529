import json

import cv2
import numpy as np
import pytest

from roadsight import Camera, InputError, Rig
from roadsight.geometry.lens import Lens
from roadsight.rig.optics import Optics
from roadsight.rig.rectification import rectification
from roadsight.synthetic.mesh import Material, Mesh, block
from roadsight.synthetic.render import Light, Pose, Stage

LENSES = {
    "pinhole": (Lens("pinhole", Camera(460, 458, 370, 245), (-0.28, 0.07, 0.001, 0, 0)), (752, 480)),
    "fisheye": (Lens("fisheye", Camera(380, 380, 482, 296), (0.02, -0.01, 0.003, 0)), (960, 600)),
    "over 180 degrees": (Lens("fisheye", Camera(220, 220, 400, 400), (0, 0, 0, 0)), (800, 800)),
    "folding": (Lens("fisheye", Camera(850, 850, 627, 436), (-0.235, 0.921, -2.505, 1.020)), (1080, 1080)),
}
TURN, SHIFT = (0.02, -0.03, 0.015), (-0.4, 0.006, -0.01)


@pytest.mark.parametrize("name", LENSES)
def test_points_land_on_one_row_at_their_true_depth_and_no_border_is_left(name, rng):
    lens, size = LENSES[name]
    rectify = rectification(Rig.of(Optics(lens, lens, TURN, SHIFT), size))
    assert min(rectify.rig.size) > 0.45 * min(size)
    assert min(view.min() for view in rectify(*[np.full(size[::-1], 200, np.uint8)] * 2)) == 200

    u, v = rng.integers(60, np.subtract(rectify.rig.size, 1), (50, 2)).T
    disparity = rng.integers(3, 60, 50)
    points = rectify.rig.camera.unproject(u, v, rectify.rig.depth_at(disparity)) @ rectify.rectified_from_left
    project = cv2.fisheye.projectPoints if lens.model == "fisheye" else cv2.projectPoints
    for pose, maps, column in zip(
        (np.zeros((2, 3)), np.array([TURN, SHIFT])), rectify.maps, (u, u - disparity), strict=True
    ):
        raw = project(points[:, None], *pose, lens.camera.matrix, np.array(lens.distortion, float))[0][:, 0]
        assert np.abs(raw - np.dstack(maps)[v, column]).max() < 0.01


@pytest.mark.parametrize(
    ("shift", "cause"), [((0.1, 0, 0), "swapped"), ((0, 0.1, 0), "side by side"), ((0, 0, 0), "side by side")]
)
def test_pairs_that_cannot_be_rectified(shift, cause):
    with pytest.raises(InputError, match=cause):
        Optics(LENSES["pinhole"][0], LENSES["pinhole"][0], (0, 0, 0), shift)


def test_range_through_a_turned_fisheye_rig(pipeline, through_lens):
    (lens, size), stone = LENSES["fisheye"], Material(0.5, 0.5, 0.5, 0.5)
    world = Mesh.join([block((-90, 90), (-1, 0), (-5, 90), stone), block((-90, 90), (0, 30), (10, 11), stone)])
    left, turn = Pose.above_ground(1.5), cv2.Rodrigues(np.array(TURN))[0]
    views = [
        through_lens(Stage(world, Light()), lens, size, pose)
        for pose in (left, Pose(turn.T, left.position - turn.T @ SHIFT))
    ]
    rig = Rig.of(Optics(lens, lens, TURN, SHIFT), size)
    scene = pipeline(*views, rig)
    points = scene.cloud().points @ rectification(rig).rectified_from_left
    assert not scene.alignment.corrected
    assert np.percentile(np.abs(points[points[:, 1] < 1, 2] / 10 - 1), 90) < 0.02
    assert scene.clear_ahead == pytest.approx(10, rel=0.04)


def test_real_raw_pairs_come_out_with_their_rows_in_line(data, cli, tmp_path):
    status, out, _ = cli("rig", "check", data / "unrectified", "--out", tmp_path, "--json")
    assert status == 0
    assert json.loads(out)["row_error_px"] < 0.5


def test_a_raw_pair_with_a_rectified_calibration_is_refused(data, pipeline):
    left, right = (data / "unrectified" / camera / "data" / "0000000060.jpg" for camera in ("image_00", "image_01"))
    with pytest.raises(InputError, match="px, so the pair is not rectified"):
        pipeline(left, right, Rig(Camera(984, 981, 690, 233), 0.537))
