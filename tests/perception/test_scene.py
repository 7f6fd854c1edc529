import cv2
import numpy as np

from roadsight.synthetic.demo import RIG


def test_the_cloud_lies_on_true_surfaces(scene, street):
    """A flying point has a disparity that no surface near its pixel has."""
    cloud = scene.cloud()
    u, v = np.rint(RIG.camera.project(cloud.points)).astype(int).T
    truth = np.pad(RIG.disparity_at(street.depth), 4, "edge")
    around = np.array([truth[v + i, u + j] for i in range(0, 9, 2) for j in range(0, 9, 2)])
    assert np.mean(np.abs(around - RIG.disparity_at(cloud.points[:, 2])).min(0) > 1.5) < 0.004
    assert len(cloud) > 0.6 * street.depth.size
    assert np.array_equal(cloud.colors, street.left[v, u])
    sky = cv2.erode(np.isinf(street.depth).astype(np.uint8), np.ones((15, 15), np.uint8))
    assert sky[v, u].mean() < 0.002


def test_the_clean_cloud_loses_the_cars_and_keeps_the_rest(scene, street):
    whole, clean = scene.cloud().points, scene.cloud(clean=True).points
    cars, chair = (street.boxes[street.boxes.label == label] for label in ("car", "unknown"))
    assert cars.contains(clean, -0.03).sum() < 0.003 * cars.contains(whole, -0.03).sum()
    assert chair.contains(clean).sum() == chair.contains(whole).sum() > 1000
    assert len(clean) > 0.8 * len(whole)
