"""The map's frame: UTM, with x east, y north and z up. A zone is named by its EPSG code."""

from functools import cache

import numpy as np
from pyproj import Proj
from scipy.spatial.transform import Rotation

from roadsight.edge.messages import Position
from roadsight.geometry import Road

_BODY_FROM_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # the body's x is ahead, y left and z up


@cache
def projection(zone: int) -> Proj:
    """From longitude and latitude, and back with `inverse=True`."""
    return Proj(f"EPSG:{zone}")


def zone_of(position: Position) -> int:
    return (32601 if position.latitude >= 0 else 32701) + int((position.longitude + 180) // 6) % 60


def gps_pose(position: Position, road: Road | None) -> np.ndarray:
    """The left camera's pose (4, 4) in its zone. Without an altitude it is at z = 0."""
    project = projection(zone_of(position))
    east, north = project(position.longitude, position.latitude)
    north_east, north_north = project(position.longitude, position.latitude + 1e-5)  # grid north is not true north
    yaw = np.arctan2(north_north - north, north_east - east) - position.heading
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZYX", (yaw, *(position.tilt or (0, 0)))).as_matrix() @ _BODY_FROM_CAMERA
    if road and not position.tilt:
        pose[:3, :3] = pose[:3, :3] @ road.camera_from_level.T
    pose[:3, 3] = east, north, position.altitude or 0
    return pose
