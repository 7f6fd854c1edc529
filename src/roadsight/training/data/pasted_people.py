"""People pasted into other crops. KITTI has few in front of cars, and a network then sees only the car."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.overlap import covered_2d
from roadsight.perception.close_ups import PEOPLE
from roadsight.sources.images import as_image, rgb
from roadsight.sources.labels import parse_labels
from roadsight.training.data.crops import Crop
from roadsight.training.data.frames import Frame
from roadsight.training.detection_loss import IGNORED

_LEAST_PX, _PASTED_PX = 36, (22, 110)
_MOST_COVERED = 0.55


class PastedPeople:
    """Those who are in plain view in these frames."""

    def __init__(self, frames: Sequence[Frame], classes: Sequence[str]) -> None:
        self.classes = classes
        self.people: list[tuple[Frame, Boxes]] = []
        for frame in frames:
            labels = parse_labels(frame.lines, frame.rig.label_from_camera)
            boxes = labels.boxes[(labels.occlusion == 0) & (labels.truncation == 0)]
            chosen = np.isin(boxes.label, PEOPLE) & (boxes.box2d[:, 3] - boxes.box2d[:, 1] > _LEAST_PX)
            self.people += [(frame, boxes[[index]]) for index in np.flatnonzero(chosen)]

    def onto(
        self, image: np.ndarray, targets: tuple[np.ndarray, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """A crop and its targets, with somebody standing in front of one of its things."""
        kinds, boxes, encoded = targets
        if not self.people or not np.any(kinds >= 0):
            return image, targets
        frame, person = self.people[rng.integers(len(self.people))]
        (left, top, right, bottom), own = rng.choice(boxes[kinds >= 0]), person.box2d[0]
        tall = np.clip((bottom - top) * rng.uniform(1, 1.9), *_PASTED_PX)
        scale = min(tall / (own[3] - own[1]), 1.2)
        u = rng.uniform(left - 0.2 * tall, right + 0.2 * tall)
        v = top - rng.uniform(0, 0.25) * tall
        mirrored = bool(rng.random() < 0.5)
        u = image.shape[1] - 1 - u if mirrored else u
        crop = Crop(scale, scale * own[::2].mean() - u, scale * own[1] - v, image.shape[1], len(image), mirrored)
        source, added = rgb(as_image(frame.left)), crop.objects(person, frame.rig.camera, self.classes)
        alpha = crop.pixels(_silhouette(own, source.shape))
        hidden = covered_2d(boxes, added[1]).max(1, initial=0) > _MOST_COVERED
        kept = np.where(hidden, IGNORED, kinds), boxes, encoded
        blended = cv2.blendLinear(crop.pixels(source), image, alpha, 1 - alpha)
        return blended, tuple(map(np.concatenate, zip(kept, added, strict=True)))


def _silhouette(box2d: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """There are no masks, so this is the middle of the box, fading towards its sides."""
    (u, v), (width, height) = (box2d[:2] + box2d[2:]) / 2, box2d[2:] - box2d[:2]
    across = np.clip((0.56 - np.abs(np.arange(shape[1]) - u) / width) / 0.25, 0, 1)
    down = np.clip((0.55 - np.abs(np.arange(shape[0]) - v) / height) / 0.07, 0, 1)
    return np.outer(down.astype(np.float32), across.astype(np.float32))
