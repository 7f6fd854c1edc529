"""Batches for the inspector: close-ups of people, of what the left branch mistakes for them, and of obstacles."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.geometry.overlap import covered_2d, iou_2d
from roadsight.perception.close_ups import CONTEXT, OUTLINE, PEOPLE, SIZE, close_up, cut, into_windows, windows_around
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import detect_left
from roadsight.sources.images import as_image, rgb
from roadsight.training.data.collage import Collage
from roadsight.training.data.crops import Crop, channels_first
from roadsight.training.data.extras import Extras
from roadsight.training.data.frames import Frame
from roadsight.training.data.photometric import degraded, exposed, recoloured
from roadsight.training.trainer import Batch

NOBODY = len(PEOPLE)
# Of pedestrians, cyclists and mistakes. With extras, many a mistake is only the backdrop for a pasted person.
_SHARES, _SHARES_WITH_EXTRAS = (0.28, 0.22, 0.5), (0.19, 0.13, 0.68)
_PASTED_SHARE, _CLUTTER_SHARE = 0.36, 0.1  # of the mistakes
_REDRESSED_SHARE, _HIDDEN_SHARE = 0.5, 0.35
_OWN_IOU = 0.3
# An upright obstacle counts as a mistake of this score, since the left branch knows those that it saw.
_OBSTACLE_SCORE = 0.4
_LEAST_PX, _FAR_PX, _LARGEST_PX = 16, (24, 56), 110


class People:
    def __init__(self, frames: Sequence[Frame], detector: Detector, extras: Extras | None = None) -> None:
        self.extras = extras
        self.anchors: list[tuple[Frame, Boxes, np.ndarray]] = []
        kinds: list[int] = []
        weights: list[float] = []
        for frame in frames:
            assert frame.boxes is not None
            people = frame.boxes[np.isin(frame.boxes.label, PEOPLE)]
            mistakes = _mistakes(detect_left(detector, frame.left, frame.rig), people, frame.boxes)
            self.anchors += [(frame, people, box) for box in (*people.box2d, *mistakes.box2d)]
            kinds += [*map(PEOPLE.index, people.label), *[NOBODY] * len(mistakes)]
            weights += [*[len(people) ** -0.5 for _ in people], *mistakes.score**1.5]
        chance = (
            np.take(_SHARES_WITH_EXTRAS if extras else _SHARES, kinds) * weights / np.bincount(kinds, weights)[kinds]
        )
        self.chance = chance / chance.sum()

    def batch(self, rng: np.random.Generator, count: int) -> Batch:
        """Close-ups, the index in `PEOPLE` of whom each shows, that one's box, and their outline or else -1."""
        anchors = [self.anchors[index] for index in rng.choice(len(self.anchors), count, p=self.chance)]
        pictures, *truth = zip(*(_sample(*self._scene(anchor, rng), rng) for anchor in anchors), strict=True)
        kinds, boxes, outlines = (torch.tensor(np.array(column)) for column in truth)
        files = [str(frame.labels) for frame, _, _ in anchors]
        return Batch((channels_first(pictures), kinds, boxes.float(), outlines), files)

    def _scene(self, anchor: tuple[Frame, Boxes, np.ndarray], rng: np.random.Generator) -> tuple[Collage, np.ndarray]:
        """The surroundings of a box, perhaps with more in them, and the box that the left branch might give there."""
        frame, people, box = anchor
        image, extent = rgb(as_image(frame.left)), box[2:] - box[:2]
        scale, reach = min(1.0, _LARGEST_PX / max(extent[1], 1)), np.maximum(extent, extent[1]) + 2
        low = np.clip(box[:2] + extent / 2 - reach, 0, np.subtract(image.shape[1::-1], 4)) * scale // 1
        size = np.maximum(np.minimum(box[:2] + extent / 2 + reach, image.shape[1::-1]) * scale - low, 2).astype(int)
        crop = Crop(scale, low[0], low[1], size[0], size[1], mirrored=rng.random() < 0.5)
        collage = Collage(crop.pixels(image), crop.objects(people, frame.rig.camera, PEOPLE, 0), PEOPLE)
        free, box = not np.any(iou_2d(box[None], people.box2d) > 0.1), crop.box(box[None])[0]
        if not (extras := self.extras):
            return collage, box
        for person in extras.people_in.get(frame.name, ()):
            collage.redress(person, crop, rng, _REDRESSED_SHARE)
        if free and (draw := rng.random()) < _PASTED_SHARE + _CLUTTER_SHARE:
            add, tall = extras.add_person if draw < _PASTED_SHARE else extras.add_clutter, box[3] - box[1]
            u, top = (box[::2].mean(), box[1]) + tall * rng.normal(0, (0.2, 0.1))
            box = add(collage, u, top, tall * rng.uniform(0.8, 1.15), rng)
        if rng.random() < _HIDDEN_SHARE:
            both = np.vstack([box, extras.hide(collage, box, rng)])
            box = box + rng.random() * (np.concatenate([both.min(0)[:2], both.max(0)[2:]]) - box)
        return collage, box


def _sample(
    collage: Collage, box: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    width, height = box[2:] - box[:2]
    box = box + rng.normal(0, rng.uniform(0.02, 0.11), 4) * np.tile([max(width, 0.6 * height), height], 2)
    window = windows_around(box[None]) * (1, 1, np.exp(rng.normal(0, 0.08)), 1)
    turn = np.vstack([cv2.getRotationMatrix2D(tuple(window[0, :2]), rng.normal(0, 3), 1), (0, 0, 1)])
    picture = exposed(recoloured(_spoilt(close_up(collage.image, turn, window[0]), height, rng), rng), rng)
    # A box that also takes in what stands in front of somebody is still theirs.
    overlaps = iou_2d(box[None], collage.boxes)[0] + 0.15 * covered_2d(collage.boxes, box[None])[:, 0] ** 4
    overlaps *= collage.kinds >= 0
    kind, outline = NOBODY, np.full(OUTLINE[::-1], -1, np.float32)
    if overlaps.max(initial=0) > _OWN_IOU:
        kind, box = collage.kinds[own := int(overlaps.argmax())], collage.boxes[own]
        if own in collage.seen:
            outline = cv2.resize(cut(collage.seen[own], turn, window[0]), OUTLINE, interpolation=cv2.INTER_AREA)
    return picture, kind, into_windows(box[None], window)[0], outline


def _mistakes(found: Boxes, people: Boxes, labels: Boxes) -> Boxes:
    found = found[np.isin(found.label, PEOPLE) & (found.box2d[:, 3] - found.box2d[:, 1] > _LEAST_PX)]
    overlap = iou_2d(found.box2d, people.box2d).max(1, initial=0)
    unlabelled = covered_2d(found.box2d, labels.box2d[labels.label == DONT_CARE]).max(1, initial=0) >= 0.4
    width, height = (labels.box2d[:, 2:] - labels.box2d[:, :2]).T
    upright = labels[(labels.label == UNKNOWN) & (height > np.maximum(0.8 * width, 2 * _LEAST_PX))]
    upright = replace(upright, score=np.full(len(upright), _OBSTACLE_SCORE))
    return Boxes.join([found[(overlap < 0.5) & ((overlap > _OWN_IOU) | ~unlabelled)], upright])


def _spoilt(picture: np.ndarray, height_px: float, rng: np.random.Generator) -> np.ndarray:
    """Near people are often made to look far, since the far ones are the hard ones, and too few."""
    if height_px > 30 and rng.random() < 0.4:
        scale = rng.uniform(_FAR_PX[0], min(height_px, _FAR_PX[1])) * CONTEXT / SIZE[1]
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(degraded(picture, rng), SIZE)
