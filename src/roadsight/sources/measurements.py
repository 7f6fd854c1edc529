"""Distances measured by other means than the cameras: LiDAR scans, and a table of tape or laser readings."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.files import read_bytes, read_text
from roadsight.rig import Rig
from roadsight.rig.formats import kitti, read_entries
from roadsight.rig.formats.text import numbers
from roadsight.sources.calibration import Calibration
from roadsight.sources.frame import StereoFrame
from roadsight.sources.tables import frame_key, read_table, table_number

Truth = Callable[[StereoFrame], np.ndarray]  # points (N, 3) in the left camera's frame
_COLUMNS = ("frame", "u", "v", "distance_m")
_LARGEST_BYTES = 200 << 20


def read_scan(path: Path, camera_from_lidar: np.ndarray) -> np.ndarray:
    """A scan in KITTI's format, which is x, y, z and intensity as float32, moved by a transform (3, 4)."""
    content = read_bytes(path, _LARGEST_BYTES)
    if len(content) % 16:
        raise InputError(f"{path}: a scan is four float32 values a point, and this one is cut short or something else")
    points = np.frombuffer(content, "<f4").reshape(-1, 4)[:, :3]
    return points[np.isfinite(points).all(1)] @ camera_from_lidar[:, :3].T + camera_from_lidar[:, 3]


def kitti_lidar_pose(calibration: Path, rig: Rig) -> np.ndarray:
    """Camera from LiDAR (3, 4), for rectified images."""
    files = [path for path in (calibration, calibration.with_name("calib_velo_to_cam.txt")) if path.exists()]
    with about(calibration):
        pose = kitti.camera_from_lidar(*map(read_entries, files))
        if pose is None or rig.optics:
            raise InputError("this does not give the LiDAR's pose for these images. Give it with --lidar-pose")
    return pose - np.outer(rig.label_from_camera, (0, 0, 0, 1))


def lidar_truth(folder: Path, pose_file: Path | None, calibration: Calibration) -> Truth:
    """The scan with each frame's name. Without a `pose_file`, the pose comes from KITTI's calibration."""
    folder = folder / "data" if (folder / "data").is_dir() else folder
    if not any(folder.glob("*.bin")):
        raise InputError(f"{folder}: there are no .bin scans here")
    given = None
    if pose_file:
        with about(pose_file):
            if len(values := numbers(read_text(pose_file, 1 << 20), "the pose")) not in (12, 16):
                raise InputError("the pose is a 3×4 or 4×4 matrix, row by row, from the LiDAR into the left camera")
        given = values[:12].reshape(3, 4)

    def points(frame: StereoFrame) -> np.ndarray:
        assert frame.rig
        if not (scan := folder / f"{frame.name}.bin").exists():
            return np.zeros((0, 3))
        rig = frame.rig.for_images(frame.left.shape[1], frame.left.shape[0])
        return read_scan(
            scan, kitti_lidar_pose(calibration.files_for(frame.path or scan)[0], rig) if given is None else given
        )

    return points


def table_truth(path: Path) -> Truth:
    """A CSV file of frame, u, v and distance_m: a left pixel, and the straight distance from that camera."""
    readings = defaultdict(list)
    for number, row in read_table(path, [(column,) for column in _COLUMNS], 1 << 20):
        u, v, distance = (table_number(row.get(column, "")) for column in _COLUMNS[1:])
        if not (distance > 0 and np.isfinite(u + v + distance)):
            raise InputError(f"{path}: line {number} should be a frame's name, a pixel and a distance above 0")
        readings[frame_key(row["frame"])].append((u, v, distance))

    def points(frame: StereoFrame) -> np.ndarray:
        assert frame.rig
        if not (found := readings.get(frame_key(frame.name))):
            return np.zeros((0, 3))
        table, rig = np.array(found), frame.rig.for_images(frame.left.shape[1], frame.left.shape[0])
        rays = rig.optics.left.rays(table[:, :2]) if rig.optics else rig.camera.unproject(table[:, 0], table[:, 1])
        return rays * table[:, 2:] / np.linalg.norm(rays, axis=1, keepdims=True)

    return points
