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
