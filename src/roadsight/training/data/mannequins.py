"""Rendered cut-outs. KITTI's cyclists are a few dozen people, and a network learns them by heart."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from roadsight.geometry import Boxes, Camera
from roadsight.sources.images import decode_image, encode_image
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.people import bicycle, cyclist, pedestrian
from roadsight.synthetic.render import NO_SKY, Light, Pose, Stage
from roadsight.synthetic.street import AWAY, ONCOMING, Actor
from roadsight.training.data.cutouts import CLUTTER, Cutout

SHAPES: dict[str, Callable[[np.random.Generator], Mesh]] = {
    "pedestrian": pedestrian,
    "cyclist": cyclist,
    CLUTTER: bicycle,
}
_SIZE = (192, 176)
_TALL_PX = (70, 125)
_ALONG_THE_ROAD = 0.5
_STRIDE_ROOM_M = (0.25, 0, 0)


def mannequin(label: str, rng: np.random.Generator) -> Cutout:
    """A new one of `SHAPES`, as a car's camera would show it, and boxed as KITTI does."""
    yaw = (
        rng.normal(rng.choice((AWAY, ONCOMING)), 0.3) if rng.random() < _ALONG_THE_ROAD else rng.uniform(-np.pi, np.pi)
    )
    actor = Actor(label, SHAPES[label](rng), 0, rng.uniform(7, 35), yaw)
    pose, tall = Pose.above_ground(rng.uniform(1.2, 1.9)), actor.shape.size[2]
    focal = rng.uniform(*_TALL_PX) * actor.z / max(tall, 1.6)
    camera = Camera(focal, focal, _SIZE[0] / 2, _SIZE[1] / 2 + focal * (tall / 2 + pose.position[1]) / actor.z)
    box = Boxes.of([actor.box(camera, _SIZE, pose)])
    if label == "cyclist":
        corners = camera.project(box.corners())
        box = replace(box, box2d=np.hstack([corners.min(1), corners.max(1)]))
    elif label == "pedestrian":
        box = replace(box, size=box.size + _STRIDE_ROOM_M)
    stage = Stage(actor.mesh, replace(Light.random(rng), cloud=NO_SKY), (0, -tall / 2, actor.z), 1.5)
    return Cutout(camera, box, _photographed(stage.view(camera, _SIZE, pose), rng), np.zeros(2))


def _photographed(layer: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """RGBA that is not premultiplied, and is as soft and as compressed as the real cut-outs."""
    layer = cv2.GaussianBlur(layer, (5, 5), rng.uniform(0.4, 0.9))
    spread = layer + 0.02 * cv2.blur(layer, (15, 15))  # colours must run on past the edge
    colours = cv2.convertScaleAbs(spread[..., :3] / (spread[..., 3:] + 1e-6), alpha=255)
    encoded = encode_image(colours, ".jpg", cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90)))
    return np.dstack([decode_image(encoded), cv2.convertScaleAbs(layer[..., 3], alpha=255)])
