"""A crop with things pasted into it, and targets that keep up."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from roadsight.training.data.crops import Crop
from roadsight.training.data.cutouts import Cutout
from roadsight.training.data.photometric import dressed
from roadsight.training.detection_loss import IGNORED

_MOST_ENLARGED = 1.4
_MOST_HIDDEN = 0.75  # of the middle of a box


class Collage:
    """Boxes stay whole where something comes in front. `seen` has what is left of each known silhouette."""

    def __init__(self, image: np.ndarray, targets: tuple[np.ndarray, ...], classes: Sequence[str]) -> None:
        self.image, self.targets, self.classes = image, targets, classes
        self.seen: dict[int, np.ndarray] = {}
        self._clear = np.ones(image.shape[:2], np.float32)  # of what was there at first
        self._clear_of_pasted: dict[int, np.ndarray] = {}

    @property
    def kinds(self) -> np.ndarray:
        return self.targets[0]

    @property
    def boxes(self) -> np.ndarray:
        return self.targets[1]

    def redress(self, person: Cutout, crop: Crop, rng: np.random.Generator, share: float) -> None:
        """Note the silhouette of somebody who is in the crop already. A `share` of them get other clothes."""
        own = crop.objects(person.box, person.camera, self.classes)[1]
        for index in np.flatnonzero((np.abs(self.boxes[:, None] - own) < 0.1).all(2).any(1)).tolist():
            pixels = dressed(person.pixels, rng) if rng.random() < share else person.pixels
            colours, self.seen[index] = _layer(pixels, person.corner, crop)
            if pixels is not person.pixels:
                self.image = cv2.blendLinear(colours, self.image, self.seen[index], 1 - self.seen[index])

    def paste(self, thing: Cutout, u: float, top: float, tall: float, rng: np.random.Generator) -> np.ndarray:
        """Put it in front, with its middle at column `u`. Returns its box, which is less `tall` if it would blur."""
        own, (height, width) = thing.box.box2d[0], self.image.shape[:2]
        scale, mirrored = min(tall / (own[3] - own[1]), _MOST_ENLARGED), bool(rng.random() < 0.5)
        left = scale * own[::2].mean() - (width - 1 - u if mirrored else u)
        crop = Crop(scale, left, scale * own[1] - top, width, height, mirrored)
        pixels = dressed(thing.pixels, rng) if thing.is_person and rng.random() < 0.6 else thing.pixels
        if scale < 0.6:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.35 / scale)
        colours, alpha = _layer(pixels, thing.corner, crop)
        self._cover(self._lit(colours, alpha, rng), alpha)
        added = crop.objects(thing.box, thing.camera, self.classes)
        if thing.box.label[0] in self.classes and len(added[0]):
            self.seen[len(self.kinds)], self._clear_of_pasted[len(self.kinds)] = alpha, np.ones_like(alpha)
            self.targets = tuple(map(np.concatenate, zip(self.targets, added, strict=True)))
        half = scale * (own[2] - own[0]) / 2
        return np.array([u - half, top, u + half, top + scale * (own[3] - own[1])])

    def post(self, u: float, top: float, bottom: float, width: float, rng: np.random.Generator) -> None:
        """Put a post or a trunk in front, lit from one side."""
        rows, columns = np.ix_(*(np.arange(side, dtype=np.float32) for side in self.image.shape[:2]))
        across = (columns - np.float32(u) - rng.normal(0, 0.02) * (rows - np.float32(bottom))) / np.float32(width)
        alpha = np.clip((0.5 - np.abs(across)) * np.float32(width) + 0.5, 0, 1) * ((rows > top) & (rows < bottom))
        grain = cv2.resize(rng.standard_normal(rng.integers((4, 30), (60, 120)), np.float32), alpha.shape[::-1])
        shade = np.exp(rng.normal(0, 1.0) * across.clip(-0.5, 0.5) + rng.uniform(0, 0.3) * grain)
        colours = shade[..., None] * np.float32(np.exp(rng.uniform(2.8, 5.3) + rng.normal(0, 0.08, 3)))
        self._cover(cv2.convertScaleAbs(colours), alpha)

    def _cover(self, colours: np.ndarray, alpha: np.ndarray) -> None:
        clear = 1 - alpha
        self.image = cv2.blendLinear(colours, self.image, alpha, clear)
        for layer in (self._clear, *self._clear_of_pasted.values(), *self.seen.values()):
            layer *= clear
        for index, (left, top, right, bottom) in enumerate(self.boxes):
            side = 0.2 * (right - left)
            middle = np.s_[int(top) : int(bottom) + 1, int(left + side) : int(right - side) + 1]
            if self._clear_of_pasted.get(index, self._clear)[middle].mean() < 1 - _MOST_HIDDEN:
                self.kinds[index] = IGNORED

    def _lit(self, colours: np.ndarray, alpha: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """More or less as bright as what it covers, since a thing in the shade is hard to see."""
        where = cv2.compare(alpha, 0.5, cv2.CMP_GT)
        own, behind = (sum(cv2.mean(image, where)) + 30 for image in (colours, self.image))
        return cv2.convertScaleAbs(colours, alpha=np.clip((behind / own) ** rng.uniform(0, 0.6), 0.6, 1.8))


def _layer(pixels: np.ndarray, corner: np.ndarray, crop: Crop) -> tuple[np.ndarray, np.ndarray]:
    left, top = (crop.left, crop.top) - crop.scale * corner
    layer = replace(crop, left=left, top=top).pixels(pixels)
    return cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), layer[..., 3] / np.float32(255)
