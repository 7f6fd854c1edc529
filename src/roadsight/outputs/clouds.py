"""A cloud as the bytes of a PLY, PCD or LAZ file."""

import io

import numpy as np

from roadsight.geometry import Cloud


def ply(cloud: Cloud) -> bytes:
    properties = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {name}" for name in ("red", "green", "blue")
    ]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}", *properties, "end_header\n"]
    return "\n".join(header).encode() + _rows(cloud, cloud.colors)


def packed_points(cloud: Cloud) -> bytes:
    """16 bytes a point, as PCL and ROS have them: x, y, z, and the colour as the bytes blue, green, red and 0."""
    colors = np.zeros((len(cloud), 4), np.uint8)
    colors[:, :3] = cloud.colors[:, ::-1]
    return _rows(cloud, colors)


def pcd(cloud: Cloud) -> bytes:
    header = (
        f"VERSION 0.7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {len(cloud)}\nHEIGHT 1\n"
        f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(cloud)}\nDATA binary\n"
    )
    return header.encode() + packed_points(cloud)


def laz(cloud: Cloud) -> bytes:
    """To the millimetre, in the camera's frame like the others."""
    import laspy

    header = laspy.LasHeader(point_format=2, version="1.2")
    header.scales, header.offsets = np.full(3, 0.001), np.zeros(3)
    points = laspy.LasData(header)
    points.x, points.y, points.z = cloud.points.T.astype(float)
    points.red, points.green, points.blue = cloud.colors.T.astype(np.uint16) * 257
    points.write(file := io.BytesIO(), do_compress=True)
    return file.getvalue()


def _rows(cloud: Cloud, colors: np.ndarray) -> bytes:
    return np.hstack([np.ascontiguousarray(cloud.points, "<f4").view(np.uint8), colors]).tobytes()


CLOUD_FORMATS = {"ply": ply, "pcd": pcd, "laz": laz}
