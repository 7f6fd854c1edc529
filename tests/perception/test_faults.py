"""Pairs that are not what they should be."""

import re

import cv2
import numpy as np
import pytest

from roadsight import InputError, Pipeline
from roadsight.synthetic.demo import RIG


def moved(image, down=0.0, degrees=0.0):
    matrix = cv2.getRotationMatrix2D((RIG.camera.cx, RIG.camera.cy), degrees, 1) + [[0, 0, 0], [0, 0, down]]
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def test_swapped_views(pipeline, street):
    with pytest.raises(InputError, match="swapped"):
        pipeline(street.right, street.left)


def test_the_same_image_twice(pipeline, street):
    saved_again = cv2.imdecode(cv2.imencode(".jpg", street.left)[1], cv2.IMREAD_COLOR)
    for right in (street.left, saved_again):
        with pytest.raises(InputError, match="same image"):
            pipeline(street.left, right)


@pytest.mark.parametrize(("down", "degrees"), [(1, 0), (6, 0), (-3, 0), (0, 0.5)])
def test_a_small_row_error_is_corrected(pipeline, street, scene, down, degrees):
    corrected = pipeline(street.left, moved(street.right, down, degrees))
    assert (scene.alignment.corrected, corrected.alignment.corrected) == (False, True)
    assert corrected.alignment.row_error_px == pytest.approx(abs(down) or 2.8, rel=0.25)
    assert np.median(np.abs(corrected.disparity - scene.disparity)) < 0.12
    assert corrected.clear_ahead == pytest.approx(scene.clear_ahead, rel=0.02)


@pytest.mark.parametrize("down", [30, -70])
def test_a_large_row_error_is_refused_with_its_size(pipeline, street, down):
    with pytest.raises(InputError, match="not rectified") as refusal:
        pipeline(street.left, moved(street.right, down))
    assert float(re.search(r"([\d.]+) px", str(refusal.value))[1]) == pytest.approx(abs(down), abs=1)


SPOILT = {
    "black": lambda image, rng: 0 * image,
    "white": lambda image, rng: 0 * image + 255,
    "dark noise": lambda image, rng: rng.normal(12, 5, image.shape),
    "loud noise": lambda image, rng: rng.normal(128, 50, image.shape),
    "fog": lambda image, rng: 0.04 * image + rng.normal(190, 1.5, image.shape),
    "smear": lambda image, rng: cv2.GaussianBlur(image, None, 40) + rng.normal(0, 1.5, image.shape),
}


@pytest.mark.parametrize("stereo", ["builtin", "sgbm"])
@pytest.mark.parametrize("kind", SPOILT)
def test_a_view_that_shows_nothing_is_blind(pipeline, street, rng, kind, stereo):
    pipeline = pipeline if stereo == "builtin" else Pipeline(RIG, model=None, stereo=stereo)
    left, right = (np.clip(SPOILT[kind](view, rng), 0, 255).astype(np.uint8) for view in (street.left, street.right))
    for pair in ((left, right), (street.left, right), (left, street.right)):
        scene = pipeline(*pair)
        assert (scene.status, scene.clear_ahead, len(scene.objects), len(scene.cloud(clean=True))) == ("blind", 0, 0, 0)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize(("rows", "seen_to_m"), [(slice(250, None), 0), (slice(None, 310), 9.2)])
def test_road_that_is_covered_is_not_called_clear(pipeline, street, rows, seen_to_m, both):
    left, right = street.left.copy(), street.right.copy()
    for view in (left, right)[not both :]:
        view[rows] = 30
    assert pipeline(left, right).clear_ahead <= 1.1 * seen_to_m
