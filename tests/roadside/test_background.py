import cv2
import numpy as np
import pytest

from roadsight.roadside.background import Background, learn_road

SHAPE = (200, 320)


def dark_road(rng):
    """Logarithmic, with a grain that is fainter than the noise."""
    return 120 + 6 * cv2.GaussianBlur(rng.standard_normal(SHAPE, np.float32), (0, 0), 2)


def seen(brightness, rng):
    return (brightness + 2 * np.exp((120 - brightness) / 64) * rng.standard_normal(SHAPE)).astype(np.float32)


def test_headlights_are_not_learned_as_road():
    """They light most of the frames, and the grain shows best where they do."""
    rng, (v, u) = np.random.default_rng(0), np.indices(SHAPE)
    road = dark_road(rng)
    pools = [50 * np.exp(-(((u - 160) / 40) ** 2) - ((v - row) / 70) ** 2) for row in rng.uniform(0, 200, 16)]
    samples = [[seen(road + pool, rng) for _ in range(2)] for pool in pools + [0] * 7]
    for learned in learn_road(samples):
        assert np.abs(cv2.blur(learned - road, (9, 9))).max() < 3


def test_a_roof_that_fills_most_of_the_view_is_no_change_of_exposure():
    rng = np.random.default_rng(1)
    road = dark_road(rng)
    background = Background(road, np.ones(SHAPE, bool), [seen(road, rng) for _ in range(4)])
    view = road + 9
    view[:, 60:290] = 170
    assert background.gain(seen(view, rng)) == pytest.approx(9, abs=0.5)
