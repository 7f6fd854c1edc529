"""Cut-outs for crowding a crop. KITTI has few people, in few places, and hardly any behind a post or before a car."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import DONT_CARE
from roadsight.geometry.overlap import covered_2d
from roadsight.perception.close_ups import PEOPLE
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import detect_left
from roadsight.sources.labels import parse_labels
from roadsight.training.data.collage import Collage
from roadsight.training.data.cutouts import CLUTTER, Cutout, cut_out
from roadsight.training.data.frames import Frame
from roadsight.training.data.mannequins import mannequin

_LEAST_OUTLINED_PX, _LEAST_PASTED_PX = 30, 44
_MOST_CARS, _MOST_CLUTTER = 160, 480
_LEAST_CRISP = 0.6  # the share of a silhouette that is beyond doubt
_CYCLIST_SHARE = 0.4
_RENDERED_SHARES = {"pedestrian": 0.3, "cyclist": 0.55, CLUTTER: 0.25}


class Extras:
    """People, cars, and clutter: the bicycles, bollards and signs that `detector` takes for people.

    Some of the people and the bicycles are rendered.
    """

    def __init__(self, frames: Sequence[Frame], detector: Detector, folder: Path, seed: int) -> None:
        people, whole, cars, clutter = [], [], [], []
        for frame in frames:
            assert frame.boxes is not None
            boxes, labels = frame.boxes, parse_labels(frame.lines)
            plain = (labels.occlusion == 0) & (labels.truncation == 0) & (_heights(boxes) > _LEAST_PASTED_PX)
            outlined = np.isin(boxes.label, PEOPLE) & (labels.occlusion < 2) & (_heights(boxes) > _LEAST_OUTLINED_PX)
            people += _each(frame, boxes[outlined])
            whole += plain[outlined].tolist()
            cars += _each(frame, boxes[plain & (boxes.label == "car")])
            clutter += _each(frame, _clutter(detect_left(detector, frame.left, frame.rig, closely=False), boxes))
        cars, clutter = cars[:: len(cars) // _MOST_CARS + 1], sorted(clutter, key=lambda thing: -thing[1].score[0])
        cutouts = cut_out(people + cars + clutter[:_MOST_CLUTTER], folder)
        self.people_in: defaultdict[str, list[Cutout]] = defaultdict(list)
        for (frame, _), cutout in zip(people, cutouts, strict=False):
            self.people_in[frame.name].append(cutout)
        self._by_label: defaultdict[str, list[Cutout]] = defaultdict(list)
        for index, cutout in enumerate(cutouts):
            alpha = cutout.pixels[..., 3]
            if (index >= len(people) or whole[index]) and np.sum(alpha > 220) > _LEAST_CRISP * np.sum(alpha > 64):
                self._by_label[str(cutout.box.label[0])].append(cutout)
        rng = np.random.default_rng(seed)
        self._rendered = {
            label: [mannequin(label, rng) for _ in range(round(share * len(frames)))]
            for label, share in _RENDERED_SHARES.items()
        }

    def add_person(self, collage: Collage, u: float, top: float, tall: float, rng: np.random.Generator) -> np.ndarray:
        return self._add(PEOPLE[rng.random() < _CYCLIST_SHARE], collage, u, top, tall, rng)

    def add_clutter(self, collage: Collage, u: float, top: float, tall: float, rng: np.random.Generator) -> np.ndarray:
        return self._add(CLUTTER, collage, u, top, tall, rng)

    def hide(self, collage: Collage, box2d: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Put something partly in front of a box. Returns the box of what a detector may take in with it."""
        tall, u, kind = box2d[3] - box2d[1], box2d[::2].mean(), rng.random()
        aside, foot = rng.choice((-1, 1)) * tall, box2d[3] + tall * rng.uniform(0.03, 0.5)
        if kind < 0.45:
            top = -1 if rng.random() < 0.75 else box2d[1] + tall * rng.uniform(0, 0.6)
            width = tall * np.exp(rng.uniform(np.log(0.04), np.log(0.35)))
            collage.post(u + aside * rng.uniform(0, 0.15) + np.sign(aside) * width / 3, top, foot + tall, width, rng)
            return box2d
        top = box2d[1] + tall * rng.uniform(0.25, 0.65)
        if kind < 0.7:
            return self.add_clutter(collage, u + aside * rng.uniform(0, 0.35), top, foot - top, rng)
        if kind < 0.85:
            self._add("car", collage, u + aside * rng.uniform(0, 1.2), top, foot - top, rng)
        else:
            top = box2d[1] + tall * rng.normal(0, 0.08)
            self.add_person(collage, u + aside * rng.uniform(0.15, 0.45), top, foot - top, rng)
        return box2d

    def _add(
        self, label: str, collage: Collage, u: float, top: float, tall: float, rng: np.random.Generator
    ) -> np.ndarray:
        cutouts = self._rendered[label] if rng.random() < _RENDERED_SHARES.get(label, 0) else self._by_label[label]
        if not cutouts:
            return np.array([u - tall / 4, top, u + tall / 4, top + tall])
        return collage.paste(cutouts[rng.integers(len(cutouts))], u, top, tall, rng)


def _clutter(found: Boxes, labels: Boxes) -> Boxes:
    found = found[np.isin(found.label, PEOPLE) & (_heights(found) > _LEAST_PASTED_PX)]
    taken = labels.box2d[np.isin(labels.label, (*PEOPLE, DONT_CARE))]
    found = found[covered_2d(found.box2d, taken).max(1, initial=0) < 0.05]
    found = found[np.argsort(-found.score)[:1]]
    return replace(found, label=np.full(len(found), CLUTTER))


def _each(frame: Frame, boxes: Boxes) -> list[tuple[Frame, Boxes]]:
    return [(frame, boxes[index : index + 1]) for index in range(len(boxes))]


def _heights(boxes: Boxes) -> np.ndarray:
    return boxes.box2d[:, 3] - boxes.box2d[:, 1]
