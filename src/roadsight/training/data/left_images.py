"""Batches for the left-image branch."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.perception.close_ups import PEOPLE
from roadsight.sources.images import as_image, rgb
from roadsight.training.data.collage import Collage
from roadsight.training.data.crops import Crop, channels_first, padded_targets
from roadsight.training.data.extras import Extras
from roadsight.training.data.frames import Frame
from roadsight.training.data.photometric import cover, degraded, exposed, recoloured
from roadsight.training.detection_loss import IGNORED
from roadsight.training.trainer import Batch

_EMPHASIS = {"pedestrian": 2.0, "cyclist": 4.5, "van": 1.2, "truck": 1.2, "unknown": 0.6}
_SMALL, _LARGE = (224, 128), (384, 192)
_MIXED_SHARE, _SHRUNK_SHARE, _PATCHED_SHARE = 0.15, 0.25, 0.3
_PASTED_SHARE, _CLUTTERED_SHARE, _HIDDEN_SHARE, _REDRESSED_SHARE = 0.45, 0.25, 0.3, 0.6
_PASTED_PX = (22, 130)
_FAR_PX = 22
_STRESSED_ODDS = 1.0


class LeftImages:
    """Crops at about `focal_px`. Most are small and centred on an object, since empty road teaches little.

    The `stressed` classes get a fixed share of the crops, however few their labels are.
    """

    def __init__(
        self,
        frames: Sequence[Frame],
        classes: Sequence[str],
        focal_px: float,
        stressed: Sequence[str] = (),
        extras: Extras | None = None,
    ) -> None:
        self.classes, self.focal_px, self.extras = classes, focal_px, extras
        self.anchors, weights, labels = [], [], []
        for frame in frames:
            assert frame.boxes is not None
            boxes = frame.boxes[np.isin(frame.boxes.label, classes)]
            for box in boxes:
                left, top, right, bottom = box.box2d
                self.anchors.append((frame, np.array([left + right, top + bottom]) / 2, bottom - top))
                labels.append(box.label)
                tiny = (bottom - top) * focal_px / frame.rig.camera.fy < 14
                weights.append(_EMPHASIS.get(box.label, 1.0) * (0.3 if tiny else 1.0) / len(boxes) ** 0.35)
        self.chance = np.array(weights) / sum(weights)
        for name in set(stressed) & set(labels):
            own = np.array(labels) == name
            self.chance[own] *= _STRESSED_ODDS / len(stressed) / self.chance[own].sum()
        self.chance /= self.chance.sum()

    def batch(self, rng: np.random.Generator, count: int) -> Batch:
        size = _SMALL
        if rng.random() < 0.2:
            size, count = _LARGE, max(2, count // 2)
        images, targets, files = [], [], []
        for anchor in rng.choice(len(self.anchors), count, p=self.chance):
            frame, point, tall = self.anchors[anchor]
            assert frame.boxes is not None
            image = rgb(as_image(frame.left))
            files.append(str(frame.labels))
            if rng.random() < 0.12:
                point = rng.uniform((0, 0.4), (1, 0.8)) * image.shape[1::-1]
            scale = self.focal_px / frame.rig.camera.fx * np.exp(rng.uniform(-0.22, 0.3))
            if rng.random() < _SHRUNK_SHARE and tall * scale > _FAR_PX:  # a near thing stands in for a far one
                scale *= max(_FAR_PX / (tall * scale), 0.4) ** rng.random()
            crop = Crop.around(point, (image.shape[1], image.shape[0]), size, scale, rng)
            image, objects = crop.pixels(image), crop.objects(frame.boxes, frame.rig.camera, self.classes)
            if self.extras:
                collage = Collage(image, objects, self.classes)
                _crowd(collage, self.extras, frame, crop, rng)
                image, objects = collage.image, collage.targets
            images.append(degraded(exposed(recoloured(_patched(image, rng), rng), rng), rng))
            targets.append(objects)
        for first in np.flatnonzero(rng.random(count) < _MIXED_SHARE):
            other = (first + 1) % count
            share = rng.uniform(0.7, 0.9)  # the other crop is only clutter, and its objects are neither right nor wrong
            images[first] = cv2.addWeighted(images[first], share, images[other], 1 - share, 0)
            ghosts = (np.full_like(targets[other][0], IGNORED), *targets[other][1:])
            targets[first] = tuple(map(np.concatenate, zip(targets[first], ghosts, strict=True)))
        return Batch((channels_first(images), padded_targets(targets)), files)


def _crowd(collage: Collage, extras: Extras, frame: Frame, crop: Crop, rng: np.random.Generator) -> None:
    for person in extras.people_in.get(frame.name, ()):
        if rng.random() < _REDRESSED_SHARE:
            collage.redress(person, crop, rng, 1)
    horizon = crop.scale * frame.rig.camera.cy - crop.top
    for add, share in ((extras.add_clutter, _CLUTTERED_SHARE), *[(extras.add_person, _PASTED_SHARE)] * 2):
        if rng.random() < share:
            tall, u = np.exp(rng.uniform(*np.log(_PASTED_PX))), rng.uniform(0, crop.width)
            if np.any(collage.kinds >= 0) and rng.random() < 0.4:
                left, top, right, bottom = rng.choice(collage.boxes[collage.kinds >= 0])
                tall = np.clip((bottom - top) * rng.uniform(1, 1.9), *_PASTED_PX)
                u = rng.uniform(left - 0.2 * tall, right + 0.2 * tall)
            add(collage, u, horizon + tall * rng.normal(-0.1, 0.14) + rng.normal(0, 4), tall, rng)
    people = [index for index, name in enumerate(collage.classes) if name in PEOPLE]
    for box2d in collage.boxes[np.isin(collage.kinds, people)][-3:]:
        if rng.random() < _HIDDEN_SHARE:
            extras.hide(collage, box2d, rng)


def _patched(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then, poles and small patches hide parts of things, so that no single part is relied on."""
    for _ in range(rng.integers(1, 6) if rng.random() < _PATCHED_SHARE else 0):
        low, high = ((40, 2), (110, 12)) if rng.random() < 0.4 else ((6, 6), (26, 26))
        cover(image, tuple(rng.integers(low, high)), rng)
    return image
