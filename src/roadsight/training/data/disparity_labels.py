"""Disparity labels for real pairs: LiDAR where there is a scan, and model labels from SGBM elsewhere."""

import cv2
import numpy as np

from roadsight.calibration.refine import visible_disparity
from roadsight.perception.scene import Scene
from roadsight.perception.sgbm import semi_global
from roadsight.perception.shapes import cast, shape_of
from roadsight.sources.measurements import kitti_lidar_pose, read_scan
from roadsight.training.data.frames import Frame

_SKY_PX = 0.01  # 0 means no label
_SURE_CAR, _CABIN_M = 0.5, 0.2


def model_labels(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """SGBM's disparity away from edges, where it fattens things, and the sky at infinity. 0 where there is none."""
    disparity = np.nan_to_num(semi_global(left, right, 128))
    window = np.ones((5, 7), np.uint8)
    highest, lowest = cv2.dilate(disparity, window), cv2.erode(disparity, window)
    flat = cv2.morphologyEx(left, cv2.MORPH_GRADIENT, window) < 4
    disparity[(highest - lowest > 3) | (lowest == 0) | flat] = 0
    smooth = cv2.morphologyEx(left, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 4
    _, regions, stats, _ = cv2.connectedComponentsWithStats((smooth & (left > 120)).astype(np.uint8), connectivity=4)
    _, top, _, height, area = stats.T
    sky = (top == 0) & (height < 0.5 * len(left)) & (area > 4000)
    sky[0] = False
    disparity[sky[regions]] = _SKY_PX
    return disparity


def glass_labels(scene: Scene) -> np.ndarray:
    """Model labels where a matcher looked through a car's windows, or at what they mirror: the car's own surface.

    LiDAR passes through glass too, so no other label says that it is there. 0 elsewhere.
    """
    rig, labels = scene.rig, np.zeros_like(scene.disparity)
    things = scene.objects
    for car in things[(things.label == "car") & (things.score > _SURE_CAR) & (things.center[:, 2] < 30)]:
        left, top, right, bottom = map(int, car.box2d)
        v, u = np.mgrid[top:bottom, left:right]
        rays = rig.camera.unproject(u.ravel(), v.ravel())[:, :2].copy()
        surface, core = (
            cast(rays, shape_of("car"), np.array(car.center), np.multiply(car.size, share), car.yaw).reshape(
                *u.shape, -1
            )
            for share in ((1, 1, 1), (0.85, 0.8, 0.85))
        )
        wanted = rig.disparity_at(np.maximum(surface[..., 0], 1))
        behind, inside = wanted - scene.disparity[v, u], core[..., 0] > 0
        body = inside & (surface[..., 1] > 0.2) & (surface[..., 1] < 0.55)
        if body.any() and np.median(np.abs(behind[body])) < 0.04 * np.median(wanted[body]):
            # The shape encloses real cars, so their cabins lie a little inside it.
            wanted = rig.disparity_at(surface[..., 0] + _CABIN_M)
            gap = (wanted - scene.disparity[v, u]) / (1 + 0.04 * wanted)
            pillars = np.cumsum(np.abs(gap) < 1, axis=1)
            through = inside & (surface[..., 1] > 0.5) & (gap > 1) & (pillars > 0) & (pillars < pillars[:, -1:])
            labels[v[through], u[through]] = (wanted - rig.correction_px(u))[through]
    return labels


def lidar_labels(frame: Frame, shape: tuple[int, ...]) -> np.ndarray:
    """The disparity that the images should show at each LiDAR return that the camera can see. 0 elsewhere."""
    rig = frame.rig.for_images(shape[1], shape[0])
    disparity = visible_disparity(read_scan(frame.lidar, kitti_lidar_pose(frame.calibration, rig)), rig)
    return np.nan_to_num(disparity - rig.correction_px(np.arange(shape[1])))
