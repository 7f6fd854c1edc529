import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import floats

from roadsight import Camera
from roadsight.geometry.lens import Lens

CAMERA = Camera(300, 305, 400, 300)
FISHEYE, PINHOLE = (
    Lens("fisheye", CAMERA, (0.02, -0.01, 0.002, 0)),
    Lens("pinhole", CAMERA, (-0.28, 0.07, 0.001, -0.002, 0)),
)


@given(floats(-2, 2), floats(-2, 2))
def test_the_fisheye_is_opencvs(x, y):
    expected = cv2.fisheye.distortPoints(np.array([[[x, y]]]), CAMERA.matrix, np.array(FISHEYE.distortion))[0]
    assert np.allclose(FISHEYE.project(np.array([[x, y, 1]])), expected, atol=1e-5)


@pytest.mark.parametrize(("lens", "widest"), [(FISHEYE, 1.75), (PINHOLE, 0.75)])
@given(floats(0, 1), floats(-4, 4))
def test_rays_undo_projection_even_behind_a_fisheye(lens, widest, share, around):
    ray = np.array(
        [[np.sin(share * widest) * np.cos(around), np.sin(share * widest) * np.sin(around), np.cos(share * widest)]]
    )
    assert np.allclose(lens.rays(lens.project(ray)), ray, atol=2e-5)
