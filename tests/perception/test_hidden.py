import numpy as np
import pytest

from roadsight import Boxes, Camera, Rig
from roadsight.perception.canvas import Canvas
from roadsight.perception.matching import Match
from roadsight.perception.ranging import hidden_share


@pytest.mark.parametrize(
    ("edge", "depth", "share"),
    [(300, 10, 0), (260, 5, 0), (228, 5, 1), (219, 10, 0.5), (190, 10, 1), (190, 19, 0)],
)
def test_a_wall_on_the_right_hides_from_the_right_camera_first(edge, depth, share):
    """A person at 20 m has a disparity of 15 px, and stands in columns 200 to 212."""
    rig, half = Rig(Camera(600, 600, 320, 100), 0.5, (640, 200)), np.ones((100, 320), np.float32)
    disparity = np.full((200, 640), 5, np.float32)
    disparity[:, edge:] = 300 / depth
    match = Match(rig, np.zeros((200, 640), np.uint8), disparity, half, half.astype(np.uint8))
    columns = ["pedestrian"], [1.0], [0.0], [(-3.8, 0, 20.0)], [(0.6, 0.6, 1.7)], [0.0], [(200.0, 75, 212, 125)]
    found = hidden_share(Boxes(*map(np.array, columns)), Canvas(rig.camera, rig.size, np.eye(3)), match)
    assert found == pytest.approx([share], abs=0.17)
