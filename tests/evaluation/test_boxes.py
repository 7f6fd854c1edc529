import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from roadsight import Box, Boxes
from roadsight.evaluation.average_precision import Region, score_boxes
from roadsight.sources.labels import Labels


def frame(*places, label="car", score=1.0):
    boxes = [Box(label, score, 0, (x, 1, z), (4, 1.6, 1.5), 0.3, (50 * x, 100, 50 * x + 60, 160)) for x, z in places]
    return Labels.of(Boxes.of(boxes))


def moderate(frames, metric="3d", **options):
    return score_boxes(frames, **options).table["Car"]["0.7"][metric]["R40"][1]


def test_the_devkits_figures(data, tmp_path, cli):
    shutil.unpack_archive(data / "devkit" / "point-gnn.tar.xz", tmp_path)
    status, out, _ = cli("eval", "boxes", tmp_path / "label_2", tmp_path / "results", "--json")
    assert status == 0
    for metric, expected in json.loads((data / "devkit" / "expected.json").read_text())["Car"]["0.7"].items():
        for points, values in expected.items():
            assert json.loads(out)["Car"]["0.7"][metric][points] == pytest.approx(values, abs=0.02)


@pytest.mark.parametrize("metric", ["2d", "bev", "3d", "aos"])
def test_labels_against_themselves(metric):
    assert moderate([(frame((0, 20)), frame((0, 20)))] * 50, metric) == 100


def test_half_found_and_half_right():
    hit, miss = (frame((0, 20)), frame((0, 20))), (frame((0, 20)), frame())
    assert moderate([hit, miss] * 200) == 50
    assert moderate([(frame((0, 20)), frame((0, 20), (9, 20)))] * 200) == 50


def test_a_reversed_heading_costs_only_orientation():
    truth = frame((0, 20))
    frames = [(truth, Labels.of(replace(truth.boxes, yaw=truth.boxes.yaw + np.pi)))] * 50
    assert (moderate(frames), moderate(frames, "aos")) == (100, 0)


def test_nothing_outside_the_region_counts():
    frames = [(frame((0, 20), (0, 50)), frame((0, 20), (9, 20)))] * 200
    assert (moderate(frames), moderate(frames, region=Region(5, 34))) == (25, 100)


def test_few_labels_and_none_are_said():
    notes = score_boxes([(frame((0, 20)), frame((0, 20), label="cyclist"))] * 5).notes
    assert "Car has 5 moderate labels" in notes[0]
    assert "Cyclist has no labels" in notes[1]


def test_open_set_scores_by_distance_and_plots(cli, tmp_path):
    def line(name, z):
        return f"{name} 0 0 0 {10 * z} 100 {10 * z + 50} 200 1 1 1 0 1.6 {z} 0\n"

    for folder, text in (
        ("labels", line("Rhino", 5) + line("Bench", 25) + line("Car", 15)),
        ("results", line("Unknown", 5) + line("Van", 25.5) + line("Car", 15)),  # the second overlaps by a third
    ):
        (tmp_path / folder).mkdir()
        for frame in range(80):
            (tmp_path / folder / f"{frame}.txt").write_text(text)
    options = ("--open-set", "--by-distance", "--plots", tmp_path / "plots", "--json")
    table = json.loads(cli("eval", "boxes", tmp_path / "labels", tmp_path / "results", *options)[1])
    assert list(table["Car"]) == ["0.7", "0.5", "0.25"]
    assert table["Unknown"]["0.25"]["3d"] == {"R40": [100] * 3, "R11": [100] * 3}
    assert table["Unknown"]["0.5"]["3d"]["R40"][1] == pytest.approx(25, abs=0.1)
    bands = table["by_distance"]
    assert [bands[band]["Unknown"]["0.5"]["3d"]["R40"][1] for band in ("0-10", "20-30")] == [100, 0]
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == ["car.png", "unknown.png"]
