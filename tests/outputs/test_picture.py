import numpy as np
import pytest

from roadsight import Camera, Rig
from roadsight.outputs.drawing import ALARM
from roadsight.outputs.picture import draw_picture


def test_the_unknown_is_marked_where_it_stands(scene, street):
    left, top, right, bottom = street.boxes[street.boxes.label == "unknown"].box2d[0].astype(int)
    marked = np.all(draw_picture(scene)[48 : 48 + 375, 8 : 8 + 1242] == ALARM, axis=2)
    rows, columns = np.nonzero(marked)
    assert np.abs(np.median(columns) - (left + right) / 2) < 15
    assert top - 70 < rows.min() < rows.max() < bottom + 10


@pytest.mark.parametrize(("width", "height"), [(96, 128), (3000, 40), (40, 3000)])
def test_a_blind_frame_of_any_shape_says_so(pipeline, width, height):
    black = np.zeros((height, width), np.uint8)
    picture = draw_picture(pipeline(black, black, Rig(Camera(100, 100, width / 2, height / 2), 0.1)))
    assert np.all(picture[:48] == ALARM, axis=2).any()
