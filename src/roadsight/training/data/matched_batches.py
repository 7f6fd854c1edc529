"""Batches for the foreground branch and the fitter, from what `write_reliefs` stored."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from roadsight.geometry import Camera
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.perception.patches import MIRRORED, PROBED
from roadsight.sources.labels import parse_labels
from roadsight.training.data.crops import Crop, channels_first, padded_targets
from roadsight.training.detection_loss import Targets

_SIZE = (256, 128)
_LEAST_HEIGHT_PX = 3.5  # 15 cm at 25 m


class FitterSamples:
    """The patches in a folder, mirrored half of the time."""

    def __init__(self, folder: Path) -> None:
        stored = [_columns(path) for path in sorted(folder.glob("*.npz"))]
        self.patches, self.answers = (np.concatenate(column) for column in zip(*stored, strict=True))

    def batch(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        chosen = rng.integers(len(self.patches), size=count)
        patches, answers = self.patches[chosen], self.answers[chosen]
        patches[::2] = torch.from_numpy(patches[::2]).flip(2)
        answers[::2, MIRRORED] *= -1
        patches[rng.random(count) < 0.2, :, :, 3] = 128  # so that it does not lean on how rendered things look
        patches[rng.random(count) < 0.06, :, :, PROBED] = 128  # as with a user's own matcher
        return torch.from_numpy(patches).permute(0, 3, 1, 2).float(), torch.from_numpy(answers).float()


def _columns(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as stored:
        return stored["patches"], stored["answers"]


class Reliefs:
    """Crops of the samples in a folder: around obstacles, around road users, and of whatever else is there."""

    def __init__(self, folder: Path) -> None:
        self.samples = []
        for path in sorted(folder.glob("*.npz")):
            with np.load(path) as stored:
                for copy in range(len(stored) // 3):
                    boxes = parse_labels(str(stored[f"labels{copy}"]).splitlines()).boxes
                    self.samples.append((stored[f"relief{copy}"], Camera(*stored[f"camera{copy}"]), boxes))

    def batch(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Targets]:
        images, targets = [], []
        for index in rng.integers(len(self.samples), size=count):
            image, camera, boxes = self.samples[index]
            size = (2 * image.shape[1], 2 * image.shape[0])
            point = rng.uniform((0.1, 0.3), (0.9, 0.8)) * size
            if len(obstacles := boxes.box2d[boxes.label == UNKNOWN]) and rng.random() < 0.65:
                point = obstacles[rng.integers(len(obstacles))].reshape(2, 2).mean(0)
            crop = Crop.around(point, size, _SIZE, 1.0, rng)
            half = Crop(1.0, crop.left // 2, crop.top // 2, _SIZE[0] // 2, _SIZE[1] // 2, crop.mirrored)
            images.append(half.pixels(image, cv2.INTER_NEAREST))
            foreground = boxes.relabelled(np.where(boxes.label == DONT_CARE, DONT_CARE, UNKNOWN))
            crop = replace(crop, left=2 * half.left, top=2 * half.top)
            targets.append(crop.objects(foreground, camera, [UNKNOWN], _LEAST_HEIGHT_PX))
        return channels_first(images), padded_targets(targets)
