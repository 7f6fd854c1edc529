"""The numbers by which the 3D decoder describes an object: training encodes them, and detection decodes them.

None of them depends on the rig or on range.
"""

from dataclasses import dataclass

import numpy as np

from roadsight.geometry import Boxes, Camera

CENTRE = slice(0, 2)  # the projected 3D centre's offset from the 2D box's, in box sizes
TALLNESS = 2  # log of the height that the object would have in the image at its centre's depth, over the 2D box's
AXIS = slice(3, 5)  # cos and sin of twice alpha, which front and back share
DIRECTION = slice(5, 7)  # cos and sin of alpha
QUALITY = 7  # logit of the 3D overlap to expect, were range exact
SIZE = 8  # from here, for each class: log of length, width and height over `_USUAL_SIZE`

_USUAL_SIZE = {
    "car": (3.9, 1.63, 1.52),
    "van": (5.1, 1.9, 2.2),
    "truck": (10.0, 2.6, 3.2),
    "pedestrian": (0.85, 0.65, 1.76),
    "cyclist": (1.76, 0.6, 1.74),
}


@dataclass(frozen=True, eq=False)
class Appearance:
    """What the left image tells of N objects."""

    centre_px: np.ndarray  # (N, 2) the projected 3D centre
    height_px: np.ndarray  # (N,) fy × height / the centre's depth
    alpha: np.ndarray  # (N,)
    size: np.ndarray  # (N, 3) length, width, height
    quality: np.ndarray  # (N,) 0 to 1


def attribute_count(classes: int) -> int:
    return SIZE + 3 * classes


def usual_size(labels: np.ndarray) -> np.ndarray:
    """A typical length, width and height (N, 3) for each class name."""
    return np.array([_USUAL_SIZE.get(label, (1.0, 1.0, 1.0)) for label in labels]).reshape(-1, 3)


def encode(boxes: Boxes, camera: Camera) -> np.ndarray:
    """Targets (N, SIZE + 3). The centre and tallness are left in pixels, for the loss to relate to each query's box."""
    alpha = boxes.alpha
    height_px = camera.fy * boxes.size[:, 2] / boxes.center[:, 2]
    heading = [np.cos(2 * alpha), np.sin(2 * alpha), np.cos(alpha), np.sin(alpha)]
    size = np.log(boxes.size / usual_size(boxes.label))
    return np.column_stack([camera.project(boxes.center), height_px, *heading, np.zeros(len(boxes)), size])


def decode(attributes: np.ndarray, box2d: np.ndarray, classes: np.ndarray, labels: np.ndarray) -> Appearance:
    """Read the decoder's attributes for objects whose class indices and names are `classes` and `labels`."""
    middle, extent = (box2d[:, :2] + box2d[:, 2:]) / 2, box2d[:, 2:] - box2d[:, :2]
    axis = np.arctan2(attributes[:, AXIS][:, 1], attributes[:, AXIS][:, 0]) / 2
    forward = np.sum(attributes[:, DIRECTION] * np.column_stack([np.cos(axis), np.sin(axis)]), axis=1) >= 0
    log_size = np.take_along_axis(attributes, SIZE + 3 * classes[:, None] + np.arange(3), axis=1)
    return Appearance(
        centre_px=middle + attributes[:, CENTRE] * extent,
        height_px=np.exp(attributes[:, TALLNESS]) * extent[:, 1],
        alpha=np.where(forward, axis, axis + np.pi),
        size=np.exp(log_size) * usual_size(labels),
        quality=1 / (1 + np.exp(-attributes[:, QUALITY])),
    )
