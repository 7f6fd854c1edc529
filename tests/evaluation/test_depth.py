import json

import cv2
import numpy as np
import onnx
import pytest

from roadsight import Camera, Pipeline, Rig
from roadsight.evaluation.depth import disparity_errors, evaluate_depth, paper_disparity
from roadsight.runtime.model_file import WEIGHT, ModelFile
from roadsight.sources.frame import StereoFrame
from roadsight.synthetic.demo import RIG


def test_d1_needs_both_three_pixels_and_five_per_cent():
    truth = np.array([[10, 100, 100, 10, np.nan, 10]])
    estimate = np.array([[14, 104, 106, 12, 50, np.nan]])
    assert disparity_errors(estimate, truth) == pytest.approx((26 / 5, 60))


def test_stored_maps_are_scored(tmp_path, cli):
    for folder, value in (("disp_noc_0", 20), ("results", 21.5)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "a.png"), np.full((40, 40), 256 * value, np.uint16))
    _, out, _ = cli("eval", "depth", tmp_path, tmp_path / "results", "--json")
    assert json.loads(out).items() >= {"frames": 1, "epe_px": 1.5, "d1_percent": 0, "rmse_m": None}.items()


def test_the_matcher_of_a_model_is_scored(tmp_path, cli, street, street_folder):
    truth = (256 * RIG.disparity_at(street.depth)).astype(np.uint16)
    for folder, image in (("image_2", street.left), ("image_3", street.right), ("disp_noc_0", truth)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "a.png"), image)
    blind = ModelFile().proto
    embedding = next(x for x in blind.graph.initializer if x.name == f"{WEIGHT}matcher.embed.weight")
    embedding.raw_data = bytes(len(embedding.raw_data))
    onnx.save(blind, tmp_path / "blind.onnx")
    command = "eval", "depth", tmp_path, "--calib", street_folder / "calib.txt", "--json"
    own, other = (json.loads(cli(*command, *more)[1]) for more in ((), ("--model", tmp_path / "blind.onnx")))
    assert own["d1_percent"] < 15 < 30 < other["d1_percent"]


def test_every_figure_in_closed_form_and_the_papers_strip(tmp_path):
    truth = np.full((375, 1242), 20, np.float32)
    for name in "ab":
        cv2.imwrite(str(tmp_path / f"{name}.png"), (256 * truth).astype(np.uint16))
    estimates = {"a": truth + 5, "b": truth.copy()}
    estimates["b"][:, :96] = estimates["b"][:, 1146:] = estimates["b"][0] = 120
    rig = Rig(Camera(700, 700, 621, 187), 0.5)
    scores = evaluate_depth(tmp_path, estimates.get, rig_of=lambda _: rig, paper=True, maps=tmp_path / "maps")
    assert (scores.epe_px, scores.d1_percent) == pytest.approx(((5 + 100 / 375) / 2, (100 + 100 / 375) / 2), abs=1e-3)
    assert scores.rmse99_px == 2.5
    assert scores.abs_rel == pytest.approx((0.2 + 5 / 6 / 375) / 2, abs=1e-3)
    assert scores.rmse_m == pytest.approx((3.5 + 17.5 * 5 / 6 / 375**0.5) / 2, abs=1e-3)
    assert scores.intervals["rmse99_px"] == (0, 5)
    assert (cv2.imread(str(tmp_path / "maps" / "b-d1.png"))[..., 0] == 255).sum() == 1050


def test_the_papers_protocol_keeps_the_geometry(street):
    disparity = paper_disparity(Pipeline(model=None), StereoFrame("street", street.left, street.right, RIG))
    error = (disparity - RIG.disparity_at(street.depth))[:, 200:1146]
    assert abs(np.median(error)) < 0.15
    assert np.median(np.abs(error)) < 0.5
