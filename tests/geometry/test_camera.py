import cv2
import numpy as np
from hypothesis import given
from hypothesis.strategies import floats

from roadsight import Camera, Road

CAMERA = Camera(700, 710, 320.5, 190)


@given(floats(-20, 20), floats(-5, 5), floats(0.5, 90))
def test_projection_agrees_with_opencv_and_can_be_undone(x, y, z):
    point = np.array([[x, y, z]])
    pixel = CAMERA.project(point)
    assert np.allclose(pixel, cv2.projectPoints(point, np.zeros(3), np.zeros(3), CAMERA.matrix, None)[0][0])
    assert np.allclose(CAMERA.unproject(*pixel.T, z), point)


def test_scaling_follows_what_resize_does_to_a_spot():
    image = np.zeros((384, 640), np.float32)
    image[100:104, 200:204] = 1
    moments = cv2.moments(cv2.resize(image, (160, 192), interpolation=cv2.INTER_AREA))
    spot = CAMERA.scaled(0.25, 0.5).project(CAMERA.unproject(201.5, 101.5))
    assert np.allclose(spot, (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]))


@given(floats(-0.7, 0.7), floats(0.2, 5))
def test_a_pitched_cameras_road(pitch, height):
    road = Road((0, np.cos(pitch), np.sin(pitch)), height)
    assert np.allclose(road.height_of(np.array([3, height - 0.4, 20]) @ road.camera_from_level.T), 0.4)
    assert np.isclose(np.linalg.det(road.camera_from_level), 1)
