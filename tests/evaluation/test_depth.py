import json

import cv2
import numpy as np
import pytest

from roadsight.evaluation.depth import disparity_errors


def test_d1_needs_both_three_pixels_and_five_per_cent():
    truth = np.array([[10, 100, 100, 10, np.nan, 10]])
    estimate = np.array([[14, 104, 106, 12, 50, np.nan]])
    assert disparity_errors(estimate, truth) == pytest.approx((26 / 5, 60))


def test_stored_maps_are_scored(tmp_path, cli):
    for folder, value in (("disp_noc_0", 20), ("results", 21.5)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "a.png"), np.full((40, 40), 256 * value, np.uint16))
    _, out, _ = cli("eval", "depth", tmp_path, tmp_path / "results", "--json")
    assert json.loads(out) == {"frames": 1, "epe_px": 1.5, "d1_percent": 0}
