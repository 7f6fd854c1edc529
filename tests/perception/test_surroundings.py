"""A person at 20 m has a disparity of 15 px, and stands in columns 200 to 212 of a camera 1.5 m above the road."""

import numpy as np
import pytest

from roadsight import Boxes, Camera, Rig
from roadsight.perception.canvas import Canvas
from roadsight.perception.detector import GRID
from roadsight.perception.matching import Match
from roadsight.perception.ranging import measured_boxes
from roadsight.perception.surroundings import ground_range, hidden_share, post_disparity

RIG = Rig(Camera(600, 600, 320, 100), 0.5, (640, 200))
CANVAS = Canvas(RIG.camera, RIG.size, np.eye(3))
WHOLE = np.ones((1, GRID[0] * GRID[1]))


def road(below_camera=1.5):
    return np.tile(np.maximum(5, (np.arange(200) - 100) * 0.5 / below_camera)[:, None], 640).astype(np.float32)


def matched(disparity):
    half = np.ones((100, 320), np.float32)
    return Match(RIG, np.zeros((200, 640), np.uint8), disparity, half, half.astype(np.uint8))


def person(height=1.7, below_camera=1.5, taken_for=None):
    """Its box, at the range where somebody `taken_for` that height would look the same."""
    scale = (taken_for or height) / height
    center, size = scale * np.array([(-3.8, below_camera - height / 2, 20)]), [(0.6, 0.6, scale * height)]
    box2d = [(200, 100 + 30 * (below_camera - height), 212, 100 + 30 * below_camera)]
    return Boxes(*map(np.array, (["pedestrian"], [1.0], [0.0], center, size, [0.0], box2d)))


@pytest.mark.parametrize(
    ("edge", "depth", "share"),
    [(300, 10, 0), (260, 5, 0), (228, 5, 1), (219, 10, 0.5), (190, 10, 1), (190, 19, 0)],
)
def test_a_wall_on_the_right_hides_from_the_right_camera_first(edge, depth, share):
    disparity = road()
    disparity[:, edge:] = 300 / depth
    assert hidden_share(person(), CANVAS, matched(disparity)) == pytest.approx([share], abs=0.17)


@pytest.mark.parametrize("below_camera", [1.5, 1.3, 0.9])
@pytest.mark.parametrize("height", [1.7, 1.1])
def test_the_ground_gives_the_range_whatever_the_height(below_camera, height):
    found = ground_range(person(height, below_camera, 1.75), CANVAS, matched(road(below_camera)))
    assert found == pytest.approx([20], rel=0.03)


def test_a_low_wall_is_neither_ground_nor_a_post():
    disparity = road()
    disparity[125:175] = 25
    assert np.isnan(ground_range(person(), CANVAS, matched(disparity))).all()
    assert np.isinf(post_disparity(person(), CANVAS, matched(disparity))).all()


@pytest.mark.parametrize("height", [1.7, 1.1])
def test_somebody_behind_a_post_is_ranged_neither_to_it_nor_to_the_background(height):
    disparity = road()
    disparity[:175, 204:218] = 25
    found, _ = measured_boxes(person(height, taken_for=1.75), WHOLE, CANVAS, matched(disparity))
    assert found.center[0, 2] == pytest.approx(20, abs=1)


def test_a_child_in_front_of_a_house_is_measured():
    disparity = np.maximum(road(), 13.5)
    disparity[112:145, 200:212] = 15
    found, _ = measured_boxes(person(1.1, taken_for=1.75), WHOLE, CANVAS, matched(disparity))
    assert found.center[0, 2] == pytest.approx(20, abs=0.5)


def test_somebody_behind_a_bin_is_ranged_by_their_outline():
    disparity = road()
    disparity[94:145, 200:212], disparity[108:152, 195:220] = 15, 17
    above = WHOLE * (np.arange(GRID[1]) < 5).repeat(GRID[0])
    ranges = [measured_boxes(person(), seen, CANVAS, matched(disparity))[0].center[0, 2] for seen in (WHOLE, above)]
    assert ranges == pytest.approx([300 / 17, 20], abs=0.4)
