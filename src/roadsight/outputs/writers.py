"""A scene as the bytes of each output file."""

import json
from collections.abc import Callable
from dataclasses import asdict

import cv2
import numpy as np

from roadsight.geometry import Cloud
from roadsight.outputs.picture import draw_picture
from roadsight.perception.scene import Scene
from roadsight.sources.labels import format_labels


def objects_line(name: str, scene: Scene) -> bytes:
    """One line of objects.jsonl."""
    objects = [
        {
            key: value if key == "label" else np.round(value, 1 if key == "box2d" else 3).tolist()
            for key, value in asdict(box).items()
        }
        for box in scene.objects
    ]
    record = {"frame": name, "status": scene.status, "clear_ahead": round(scene.clear_ahead, 2), "objects": objects}
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def ply(cloud: Cloud) -> bytes:
    """A binary PLY file."""
    properties = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {name}" for name in ("red", "green", "blue")
    ]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}", *properties, "end_header\n"]
    rows = np.hstack([np.ascontiguousarray(cloud.points, "<f4").view(np.uint8), cloud.colors])
    return "\n".join(header).encode() + rows.tobytes()


def _jpeg(scene: Scene) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(draw_picture(scene), cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[
        1
    ].tobytes()


# The outputs that have a file a frame: the name of each, its suffix, and its content.
FILES: dict[str, tuple[str, Callable[[Scene], bytes]]] = {
    "picture": (".jpg", _jpeg),
    "cloud": (".ply", lambda scene: ply(scene.cloud())),
    "clean-cloud": (".ply", lambda scene: ply(scene.cloud(clean=True))),
    "disparity": (".pfm", lambda scene: cv2.imencode(".pfm", scene.disparity)[1].tobytes()),
    "kitti": (".txt", lambda scene: format_labels(scene.candidates, scene.rig.label_from_camera).encode()),
}
OUTPUTS = ("objects", *FILES)
