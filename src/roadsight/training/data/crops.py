"""Crops of labelled frames, drawn around their objects, as both detection branches train on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from roadsight.geometry import Boxes, Camera
from roadsight.perception import attributes
from roadsight.training.detection_loss import IGNORED, PADDING, Targets

_LEAST_VISIBLE = 0.35


@dataclass(frozen=True)
class Crop:
    """A window on a frame: scaled, then cut at (`left`, `top`), then perhaps mirrored."""

    scale: float
    left: float
    top: float
    width: int
    height: int
    mirrored: bool

    @classmethod
    def around(
        cls, point: np.ndarray, frame: tuple[int, int], size: tuple[int, int], scale: float, rng: np.random.Generator
    ) -> Crop:
        """A crop of `size` that holds `point` and, where it fits, stays inside a frame of size `frame`."""
        extent = np.array(size)
        corner = point * scale - extent * (0.5 + rng.uniform(-1, 1, 2) * (0.38, 0.22))
        spare = np.array(frame) * scale - extent
        left, top = np.clip(corner, np.minimum(spare, 0), np.maximum(spare, 0))
        return cls(scale, left, top, *size, mirrored=rng.random() < 0.5)

    def pixels(self, image: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        shift = self.scale / 2 - 0.5
        matrix = np.array([[self.scale, 0, shift - self.left], [0, self.scale, shift - self.top]])
        cut = cv2.warpAffine(image, matrix, (self.width, self.height), flags=interpolation)
        return cv2.flip(cut, 1) if self.mirrored else cut

    def box(self, box2d: np.ndarray) -> np.ndarray:
        moved = (box2d + 0.5) * self.scale - 0.5 - (self.left, self.top) * 2
        return moved[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (self.width - 1, 0) * 2 if self.mirrored else moved

    def objects(
        self, boxes: Boxes, camera: Camera, classes: Sequence[str], least_px: float = 8
    ) -> tuple[np.ndarray, ...]:
        """The columns of `Targets` for the objects in view. Those mostly cut off, or tiny, are ignored regions."""
        whole = self.box(boxes.box2d)
        camera = camera.scaled(self.scale, self.scale).cropped(self.left, self.top)
        if self.mirrored:
            camera = replace(camera, cx=self.width - 1 - camera.cx)
            boxes = replace(boxes, center=boxes.center * (-1, 1, 1), yaw=np.pi - boxes.yaw)
        cut = np.clip(whole, 0, (self.width - 1, self.height - 1) * 2)
        extent = cut[:, 2:] - cut[:, :2]
        visible = extent.prod(1) / np.maximum((whole[:, 2:] - whole[:, :2]).prod(1), 1e-6)
        index = np.array([classes.index(label) if label in classes else IGNORED for label in boxes.label], int)
        index[(visible < _LEAST_VISIBLE) | (extent[:, 1] < least_px) | (boxes.center[:, 2] < 1)] = IGNORED
        encoded = np.zeros((len(boxes), attributes.SIZE + 3))
        encoded[index >= 0] = attributes.encode(boxes[index >= 0], camera)
        return index[visible > 0], cut[visible > 0], encoded[visible > 0]


def padded_targets(samples: Sequence[tuple[np.ndarray, ...]]) -> Targets:
    """One batch from what `Crop.objects` gave for each crop."""
    most = max(1, *(len(sample[0]) for sample in samples))
    classes = np.full((len(samples), most), PADDING)
    boxes = np.zeros((len(samples), most, 4), np.float32)
    encoded = np.zeros((len(samples), most, attributes.SIZE + 3), np.float32)
    for row, sample in enumerate(samples):
        for table, values in zip((classes, boxes, encoded), sample, strict=True):
            table[row, : len(values)] = values
    return Targets(*map(torch.from_numpy, (classes, boxes, encoded)))


def channels_first(images: Sequence[np.ndarray]) -> torch.Tensor:
    """A float batch (B, C, H, W) of images (H, W, C), which keeps its channels last in memory."""
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).float()
