"""Floors on the real test sets, set at the project's targets. docs/benchmarks.md has the figures."""

import json

import pytest


@pytest.mark.parametrize(("folder", "most"), [("kitti2015", 2.9), ("drivingstereo", 1.3), ("middlebury", 5.0)])
def test_depth(data, cli, folder, most):
    assert json.loads(cli("eval", "depth", data / folder, "--json")[1])["d1_percent"] <= most


@pytest.mark.parametrize(
    ("folder", "name", "region", "floors"),
    [
        ("kitti-val", "Car", [], {"0.7": 33, "0.5": 70}),
        ("obstacles", "Unknown", ["--region", "5x34"], {"0.5": 30, "0.25": 85}),
    ],
)
def test_boxes(data, cli, tmp_path, folder, name, region, floors):
    assert cli("run", data / folder, "--out", tmp_path, "--save", "kitti")[0] == 0
    scores = json.loads(cli("eval", "boxes", data / folder, tmp_path, *region, "--json")[1])[name]
    for overlap, floor in floors.items():
        assert scores[overlap]["3d"]["R40"][1] >= floor


def test_the_left_branch_alone(data, cli):
    scores = json.loads(cli("eval", "left", data / "kitti-val", "--json")[1])["Car"]["0.7"]
    assert scores["2d"]["R40"][1] >= scores["aos"]["R40"][1] > 65
