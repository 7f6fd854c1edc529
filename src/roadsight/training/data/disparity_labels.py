"""Disparity labels for real pairs: LiDAR where there is a scan, and model labels from SGBM elsewhere."""

import cv2
import numpy as np

from roadsight.calibration.refine import visible_disparity
from roadsight.perception.sgbm import semi_global
from roadsight.sources.measurements import kitti_lidar_pose, read_scan
from roadsight.training.data.frames import Frame

_SKY_PX = 0.01  # 0 means no label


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


def lidar_labels(frame: Frame, shape: tuple[int, ...]) -> np.ndarray:
    """The disparity that the images should show at each LiDAR return that the camera can see. 0 elsewhere."""
    rig = frame.rig.for_images(shape[1], shape[0])
    disparity = visible_disparity(read_scan(frame.lidar, kitti_lidar_pose(frame.calibration, rig)), rig)
    return np.nan_to_num(disparity - rig.correction_px(np.arange(shape[1])))
