import cv2
import numpy as np
import pytest

from roadsight import Camera, Rig
from roadsight.perception.canvas import Canvas
from roadsight.perception.contrast import local_contrast
from roadsight.perception.matching import Match
from roadsight.perception.patches import PROBED, Patches

RIG = Rig(Camera(700, 700, 320, 100), 0.5, (640, 200))
CANVAS, BOX = Canvas(RIG.camera, RIG.size, np.eye(3)), np.array([[285.0, 65, 355, 135]])


def wall(rng, true_m, rig=RIG, with_views=True):
    """A patch of a textured wall that the matcher put at 10 m. Its box spans a metre there."""
    texture = cv2.GaussianBlur(rng.integers(0, 256, (200, 640), np.uint8), (0, 0), 1.2)
    shift = 350 / true_m - float(rig.correction_px(np.array(320.0)))
    right = cv2.warpAffine(texture, np.array([[1, 0, -shift], [0, 1, 0]]), RIG.size, flags=cv2.INTER_CUBIC)
    half, views = np.ones((100, 320), np.float32), (local_contrast(texture), local_contrast(right))
    disparity = np.full(texture.shape, 35, np.float32)
    match = Match(rig, texture, disparity, half, half.astype(np.uint8), None, views if with_views else None)
    return Patches.cut(BOX, CANVAS, match)


@pytest.mark.parametrize("correction", [(), (0.002,)])
def test_probes_find_a_surface_that_the_matcher_misplaced(rng, correction):
    rig = Rig(RIG.camera, RIG.baseline_m, RIG.size, correction=correction)
    best = [wall(rng, depth, rig).pixels[..., PROBED].mean((0, 1, 2)).argmax() for depth in (9.4, 10.15, 11, 13.4)]
    assert best == [0, 2, 4, 7]


def test_probes_say_nothing_without_the_views(rng):
    patches = wall(rng, 11, with_views=False)
    assert (*patches.origin[0], patches.unit_m[0]) == pytest.approx((0, 0, 10, 1))
    assert np.all(patches.pixels[..., PROBED] == 128)
