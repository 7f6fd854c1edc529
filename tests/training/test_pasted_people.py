import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from roadsight.synthetic.demo import RIG
from roadsight.training.data.frames import Frame
from roadsight.training.data.pasted_people import PastedPeople


def test_a_pasted_person_is_where_the_new_target_says(tmp_path, rng):
    image = np.zeros((375, 1242, 3), np.uint8)
    image[100:200, 300:340] = 255
    cv2.imwrite(str(path := tmp_path / "a.png"), image)
    lines = (
        "Pedestrian 0 0 0 300 100 339 199 1.8 0.6 0.8 -5 1.6 13 0",
        "Pedestrian 0 2 0 700 100 739 199 1.8 0.6 0.8 2 1.6 13 0",  # largely hidden, and black
    )
    people = PastedPeople([Frame("a", path, path, path, path, RIG, None, lines=lines)], ["car", "pedestrian"])
    car = np.array([0]), np.array([[80.0, 40, 150, 75]]), np.zeros((1, 11))
    for _ in range(10):
        crop, (kinds, boxes, _) = people.onto(np.zeros((128, 224, 3), np.uint8), car, rng)
        rows, columns = np.nonzero(crop[..., 0] > 20)
        assert kinds[1] == 1
        assert boxes[1] == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=1.5)
