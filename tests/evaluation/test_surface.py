import json

import numpy as np
import pytest
import trimesh


def test_a_cloud_above_a_slope(cli, tmp_path):
    """Straight up it is 1 cm off, and along the normal of a 3-in-4 slope, 8 mm."""
    corners = [(x, y, 0.75 * x) for x in (-50, 50) for y in (-50, 50)]
    trimesh.Trimesh(corners, [(0, 1, 3), (0, 3, 2)]).export(tmp_path / "road.obj")
    x, y = np.mgrid[0:0.5:0.002, 0:0.5:0.002].reshape(2, -1)
    trimesh.PointCloud(np.column_stack([x, y, 0.75 * x + 0.01])).export(tmp_path / "cloud.ply")
    _, out, _ = cli(
        "eval", "surface", tmp_path / "cloud.ply", tmp_path / "road.obj", "--json", "--histogram", tmp_path / "h.png"
    )
    traced, sampled = json.loads(out)["raytracing"], json.loads(out)["sampling"]
    assert (traced["mean"], traced["max"], traced["std"], traced["share"]) == pytest.approx(
        (0.008, 0.008, 0, 1), abs=1e-5
    )
    assert (sampled["mean"], sampled["max"]) == pytest.approx((0.01, 0.011), abs=7e-4)
    assert sum(sampled["histogram"]["counts"]) == sampled["count"]
    assert (tmp_path / "h.png").exists()

    trimesh.PointCloud(np.column_stack([x + 99, y, y])).export(tmp_path / "cloud.ply")
    assert "does not lie over the mesh" in cli("eval", "surface", tmp_path / "cloud.ply", tmp_path / "road.obj")[2]
