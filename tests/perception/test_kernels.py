"""The hand-written loops, against the same sums by OpenCV and NumPy."""

import cv2
import numpy as np
import pytest

from roadsight.perception.contrast import local_contrast
from roadsight.perception.disparity import steep
from roadsight.perception.sliding import best_shift
from roadsight.perception.volume import stretch_together


@pytest.mark.parametrize("shape", [(9, 10), (37, 61), (120, 333)])
def test_local_contrast(shape):
    grey = cv2.blur(np.random.default_rng(shape).integers(0, 256, shape, np.uint8), (3, 3))
    detail = grey - cv2.blur(grey.astype(float), (9, 9))
    expected = np.clip(128 + 48 * detail / (cv2.blur(np.abs(detail), (9, 9)) + 3), 0, 255)
    assert np.abs(local_contrast(grey) - expected).max() < 0.501


@pytest.mark.parametrize(("width", "wide"), [(8, 32), (64, 64), (1242, 1248)])
def test_stretching(rng, width, wide):
    image, pairs = rng.integers(0, 256, (5, width, 2), np.uint8), np.empty((5, 2 * wide), np.uint8)
    stretch_together(*cv2.split(image), pairs)
    assert np.abs(pairs - cv2.resize(image.astype(float), (wide, 5)).reshape(5, -1)).max() < 1.5


@pytest.mark.parametrize("reach", [1, 3])
def test_steep_disparity(reach):
    disparity = np.random.default_rng(reach).integers(0, 5, (40, 57)).astype(np.float32) * reach
    line = np.ones((1, 2 * reach + 1), np.uint8)
    across, down = (cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, own) for own in (line, line.T))
    allowed = reach * (2.55 + 0.2 * disparity)
    expected = (across > allowed) | (down > allowed + reach * 0.5)
    assert 0.05 < expected.mean() < 0.95
    assert np.array_equal(steep(disparity, reach, 2.55, 0.2, 0.5), expected)


@pytest.mark.parametrize("true_px", [9.3, 10.0, 10.55])
def test_sliding_finds_a_known_shift(true_px):
    fine = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 400, (40, 20 * 90)), (0, 0), 12, sigmaY=0.5)
    left, right = (
        (128 + np.roll(fine, -shift, 1)[:, ::20] / 2).clip(0, 255).astype(np.uint8)
        for shift in (0, round(20 * true_px))
    )
    pixels = np.indices((30, 20)).reshape(2, -1).T + (30, 10)
    assert 10 + best_shift(left, right, pixels, np.full(600, 10.0)) == pytest.approx(true_px, abs=0.06)
    assert best_shift(left, right[::-1].copy(), pixels, np.full(600, 10.0)) == 0
