import numpy as np
import pytest

from roadsight.edge import blanking
from roadsight.geometry import Box, Boxes
from roadsight.synthetic.demo import RIG

PLACE = (600, 200, 640, 230)


@pytest.mark.parametrize(
    ("label", "score", "low", "covered"),
    [
        ("van", 0.2, PLACE, False),
        ("van", 0.2, (100, 200, 140, 230), True),
        ("van", 0.6, PLACE, True),
        ("pedestrian", 0.2, PLACE, True),
    ],
)
def test_only_a_faint_vehicle_on_a_low_obstacle_stays_uncovered(label, score, low, covered, monkeypatch):
    seen = Boxes.of([Box(label, score, 0, (0, 1, 20), (1, 1, 1), 0, PLACE)])
    monkeypatch.setattr(blanking, "detect_left", lambda *_, **__: seen)
    assert len(blanking.found_in(None, np.zeros((375, 1242), np.uint8), RIG, low=np.array([low], float))) == covered
