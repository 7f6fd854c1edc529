"""Batches for the inspector: close-ups of people, of what the left branch mistakes for them, and of obstacles."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.geometry.overlap import covered_2d, iou_2d
from roadsight.perception.close_ups import CONTEXT, PEOPLE, SIZE, close_up, into_windows, windows_around
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import detect_left
from roadsight.sources.images import as_image
from roadsight.training.data.crops import channels_first
from roadsight.training.data.frames import Frame
from roadsight.training.data.photometric import cover, degraded, exposed, recoloured
from roadsight.training.trainer import Batch

NOBODY = len(PEOPLE)
_SHARES = (0.28, 0.22, 0.5)  # of pedestrians, cyclists and mistakes
_OWN_IOU = 0.3
# An upright obstacle counts as a mistake of this score, since the left branch knows those that it saw.
_OBSTACLE_SCORE = 0.4
_LEAST_PX, _FAR_PX = 16, (24, 56)


class People:
    def __init__(self, frames: Sequence[Frame], detector: Detector) -> None:
        self.anchors: list[tuple[Frame, Boxes, np.ndarray]] = []
        kinds: list[int] = []
        weights: list[float] = []
        for frame in frames:
            assert frame.boxes is not None
            people = frame.boxes[np.isin(frame.boxes.label, PEOPLE)]
            mistakes = _mistakes(detect_left(detector, frame.left, frame.rig, closely=False), people, frame.boxes)
            self.anchors += [(frame, people, box) for box in (*people.box2d, *mistakes.box2d)]
            kinds += [*map(PEOPLE.index, people.label), *[NOBODY] * len(mistakes)]
            weights += [*[len(people) ** -0.5 for _ in people], *mistakes.score**1.5]
        chance = np.take(_SHARES, kinds) * weights / np.bincount(kinds, weights)[kinds]
        self.chance = chance / chance.sum()

    def batch(self, rng: np.random.Generator, count: int) -> Batch:
        """Close-ups, the index in `PEOPLE` of whom each shows, and that one's box."""
        pictures: list[np.ndarray] = []
        kinds, boxes, files = [], [], []
        for anchor in rng.choice(len(self.anchors), count, p=self.chance):
            frame, people, box = self.anchors[anchor]
            width, height = box[2:] - box[:2]
            box = box + rng.normal(0, rng.uniform(0.02, 0.11), 4) * np.tile([max(width, 0.6 * height), height], 2)
            window = windows_around(box[None]) * (1, 1, np.exp(rng.normal(0, 0.08)), 1)
            turn = np.vstack([cv2.getRotationMatrix2D(tuple(window[0, :2]), rng.normal(0, 3), 1), (0, 0, 1)])
            picture = _spoilt(close_up(as_image(frame.left), turn, window[0]), height, rng)
            if pictures and rng.random() < 0.3:
                cover(picture, pictures[-1], (int(rng.integers(10, 40)), int(rng.integers(8, 32))), rng)
            overlaps = iou_2d(box[None], people.box2d)[0]
            kind = NOBODY
            if overlaps.max(initial=0) > _OWN_IOU:
                kind, box = PEOPLE.index(people.label[overlaps.argmax()]), people.box2d[overlaps.argmax()]
            box = into_windows(box[None], window)[0]
            if rng.random() < 0.5:
                picture, box = cv2.flip(picture, 1), box[[2, 1, 0, 3]] * (-1, 1, -1, 1)
            pictures.append(exposed(recoloured(picture, rng), rng))
            kinds.append(kind)
            boxes.append(box)
            files.append(str(frame.labels))
        return Batch((channels_first(pictures), torch.tensor(kinds), torch.tensor(np.array(boxes)).float()), files)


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
