"""Disparity labels for real pairs: LiDAR where there is a scan, and model labels from SGBM elsewhere."""

import cv2
import numpy as np

from roadsight.perception.sgbm import semi_global
from roadsight.rig.formats.text import Entries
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
    entries = Entries(frame.calibration.read_text())
    rectify = entries.array("R0_rect" if "R0_rect" in entries else "R_rect", 3, 3)
    mount = entries.array("Tr_velo_to_cam" if "Tr_velo_to_cam" in entries else "Tr_velo_cam", 3, 4)
    scan = np.fromfile(frame.lidar, np.float32).reshape(-1, 4)[:, :3]
    points = (scan @ mount[:, :3].T + mount[:, 3]) @ rectify.T - frame.rig.label_from_camera
    points = points[points[:, 2] > 2]
    u, v = np.rint(frame.rig.camera.project(points)).astype(int).T
    seen = (u >= 0) & (u < shape[1]) & (v >= 0) & (v < shape[0])
    disparity = np.zeros(shape, np.float32)
    np.maximum.at(
        disparity, (v[seen], u[seen]), (frame.rig.disparity_at(points[:, 2]) - frame.rig.correction_px(u))[seen]
    )
    # The scanner sits above and behind the camera, so it sees past edges: drop what lies behind a neighbour.
    disparity[cv2.dilate(disparity, np.ones((7, 7), np.uint8)) > 1.08 * disparity + 2] = 0
    return disparity
