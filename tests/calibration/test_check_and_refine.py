import json
import shutil

import cv2
import numpy as np
import pytest

from roadsight import Rig
from roadsight.synthetic.demo import RIG


@pytest.fixture
def spoilt(street, street_folder, tmp_path, monkeypatch):
    """Copies the street into the working folder, with another right view."""
    shutil.copytree(street_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda right: cv2.imwrite("right/street.png", right[..., ::-1])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda view: view.right, None),
        (lambda view: np.roll(view.right, 3, axis=0), "rows differ by 3.0 px"),
        (lambda view: np.roll(view.right, 30, axis=0), "not rectified"),
        (lambda view: np.roll(view.left, 12, axis=1), "swapped"),
        (lambda view: view.right // 2, "exposed unequally"),
        (lambda view: view.right * 0, "too little"),
    ],
)
def test_check(cli, spoilt, street, change, fault):
    spoilt(change(street))
    status, out, _ = cli("rig", "check", ".", "--out", "out", "--json")
    report = json.loads(out)
    assert status == bool(fault) == bool(report["faults"])
    assert not fault or fault in report["faults"][0]
    assert report["depth_error_m"]["20.0"] == pytest.approx(20 - 720 * 0.54 / (720 * 0.54 / 20 + 0.25), rel=0.02)
    assert cv2.imread("out/rig-check.png") is not None


@pytest.mark.parametrize("kind", ["lidar", "distances"])
def test_refine_finds_a_known_shortfall(cli, spoilt, street, tmp_path, rng, kind):
    v, u = np.indices(street.depth.shape, np.float32)
    spoilt(cv2.remap(street.right, u - (0.6 + 0.9 * ((u - 620) / 620) ** 2), v, cv2.INTER_CUBIC))
    rows, columns = rng.integers((0, 80), (375, 1242), (20000 if kind == "lidar" else 300, 2)).T
    points = RIG.camera.unproject(columns, rows, np.minimum(street.depth[rows, columns], 500))
    if kind == "lidar":  # x ahead, y left and z up, 0.3 m behind the camera
        np.column_stack([points[:, 2] + 0.3, -points[:, 0], -points[:, 1], rows]).astype("<f4").tofile("street.bin")
        (tmp_path / "pose.txt").write_text("0 -1 0 0\n0 0 -1 0\n1 0 0 -0.3\n")
        options = ("--lidar", ".", "--lidar-pose", "pose.txt")
    else:
        lines = [
            f"street;{u};{v};{far:.3f}".replace(".", ",")
            for u, v, far in zip(columns, rows, np.linalg.norm(points, axis=1), strict=True)
        ]
        (tmp_path / "table.csv").write_text("\n".join(["Laser readings", "Frame;u;v;distance_m", *lines, ";;;"]))
        options = ("--distances", "table.csv")
    assert cli("rig", "refine", ".", *options)[0] == 0
    assert Rig.load("rig.yaml").correction_px(np.array([200, 620, 1100])) == pytest.approx([1.07, 0.6, 1.07], abs=0.13)
