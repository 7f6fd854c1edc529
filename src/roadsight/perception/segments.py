"""What a segmenter found in the left image, and 3D boxes for it from the depth under its masks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from roadsight.geometry import Box, Boxes
from roadsight.geometry.boxes import UNKNOWN, wrap_angle
from roadsight.geometry.overlap import iou_2d
from roadsight.perception.attributes import usual_size
from roadsight.perception.matching import AGREED, Match

# What stays in a clean cloud. Any other named thing may move, and a map loses less by a hole than by a ghost.
STILL = frozenset(
    "traffic_light fire_hydrant stop_sign parking_meter bench potted_plant chair couch bed dining_table toilet tv sink "
    "oven refrigerator clock vase sign traffic_sign pole bollard barrier cone traffic_cone tree building wall fence "
    f"road lane sidewalk kerb curb pothole crack manhole {UNKNOWN}".split()
)
_OUR_NAMES = {"person": "pedestrian"}
_SAMPLES = 400
_SAME_IOU = 0.45


class Mask(NamedTuple):
    left: int
    top: int
    pixels: np.ndarray  # bool, from that corner on


@dataclass(frozen=True, eq=False)
class Segments:
    label: np.ndarray  # (N,) the model's names, in lower case and with underscores
    score: np.ndarray
    box2d: np.ndarray
    masks: Sequence[Mask]
    size: tuple[int, int]  # of the image

    def moving(self, still: Collection[str]) -> np.ndarray:
        """The pixels of all that is not `still`, and a rim, since depth spills over an outline."""
        image = np.zeros(self.size[::-1], np.uint8)
        for label, (left, top, pixels) in zip(self.label, self.masks, strict=True):
            if label not in still:
                image[top : top + pixels.shape[0], left : left + pixels.shape[1]] |= pixels.view(np.uint8)
        return cv2.dilate(image, np.ones((2 * round(self.size[0] / 300) + 3,) * 2, np.uint8)).view(bool)


def with_segments(own: Boxes, segments: Segments, match: Match, camera_from_boxes: np.ndarray) -> Boxes:
    """One box for each thing, best first. A thing that has a box keeps it, and takes the name if it has none."""
    labels, scores, added = own.label.tolist(), own.score.copy(), []
    overlaps = iou_2d(segments.box2d, own.box2d)
    for index, name in enumerate(segments.label.tolist()):
        name, same = _OUR_NAMES.get(name, name), np.flatnonzero(overlaps[index] > _SAME_IOU)
        if len(same):
            best = same[0]
            labels[best] = name if labels[best] == UNKNOWN else labels[best]
            scores[best] = max(scores[best], min(segments.score[index], 0.5))
        elif box := _ranged(name, index, segments, match, camera_from_boxes):
            added.append(box)
    boxes = Boxes.join([replace(own.relabelled(labels), score=scores), Boxes.of(added)])
    return boxes[np.argsort(-boxes.score, kind="stable")]


def _ranged(name: str, index: int, segments: Segments, match: Match, camera_from_boxes: np.ndarray) -> Box | None:
    """A box that faces the camera, with its near side on the surface that the mask shows."""
    left, top, pixels = segments.masks[index]
    step = max(1, round((pixels.size / _SAMPLES) ** 0.5))
    rows, columns = np.nonzero(pixels[step // 2 :: step, step // 2 :: step])
    scale = np.divide(match.left.shape[::-1], segments.size)
    u, v = ((np.column_stack([columns, rows]) * step + step // 2 + (left, top) + 0.5) * scale).astype(int).T
    agreed, disparity = match.agreement[v // 2, u // 2] > AGREED, match.disparity[v, u]
    disparity = np.sort(disparity[agreed] if agreed.sum() > 0.15 * len(u) else disparity)
    if not len(disparity) or (depth := match.rig.depth_at(disparity[int(0.6 * len(disparity))])) > 1000:
        return None
    corners = (segments.box2d[index].reshape(2, 2) + 0.5) * scale - 0.5
    low, high = match.rig.camera.unproject(corners[:, 0], corners[:, 1], depth)
    middle, (across, height, _) = (low + high) / 2, high - low
    across *= depth / np.hypot(middle[0], depth)
    length, width, tall = usual_size(np.array([name]))[0]
    # A class of known build is as deep as the side of it that does not show. Anything else is taken to be square.
    deep = min(across, 1.5 * height)
    if length != width:
        deep = (length if across < 0.7 * length * height / tall else width) * height / tall
    center = middle * (1 + deep / 2 / np.linalg.norm(middle))
    x, _, z = center @ camera_from_boxes
    yaw = float(wrap_angle(np.arctan2(x, z) - np.pi / 2 * (deep > across)))
    size = (max(deep, across), min(deep, across), height)
    return Box(name, segments.score[index], 0.0, tuple(center), size, yaw, tuple(segments.box2d[index]))
