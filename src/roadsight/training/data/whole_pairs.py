"""Batches for DDStereo: whole pairs, with the paper's augmentation."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import cv2
import numpy as np
import torch

from roadsight.geometry import Boxes, Camera
from roadsight.geometry.boxes import UNKNOWN, wrap_angle
from roadsight.perception.paper_detector import PaperDetector
from roadsight.perception.volume import LEVEL_PX
from roadsight.sources.images import as_pair, grey
from roadsight.training.data.crops import Crop
from roadsight.training.data.frames import KITTI_CLASSES, Frame
from roadsight.training.data.photometric import exposed
from roadsight.training.presets import DDStereoPreset
from roadsight.training.set_loss import Truth
from roadsight.training.trainer import Batch

_NEAREST_M = 1.0
_ZOOM, _SHIFT = 0.05, 0.05  # spreads of a crop, as shares of the image


class WholePairs:
    """Each epoch takes every frame once, in a new order."""

    def __init__(self, frames: Sequence[Frame], preset: DDStereoPreset) -> None:
        self.frames, self.preset, self.detector = frames, preset, PaperDetector(asdict(preset))
        self.by_rig: dict[object, list[Frame]] = {}
        for frame in frames:
            self.by_rig.setdefault(frame.rig, []).append(frame)

    def draw(self, seed: int, samples: range) -> Batch:
        pairs, objects, maps, files = [], [], [], []
        for place, number in enumerate(samples):
            epoch, index = divmod(number, len(self.frames))
            frame = self.frames[np.random.default_rng([seed, epoch, 0]).permutation(len(self.frames))[index]]
            rng = np.random.default_rng([seed, number, 1])
            views, boxes, camera = self._read(frame)
            files.append(str(frame.labels))
            if rng.random() < self.preset.mix:  # only a frame of the same calibration has the same geometry
                other = self.by_rig[frame.rig][rng.integers(len(self.by_rig[frame.rig]))]
                if other is not frame:
                    second, more, _ = self._read(other)
                    views, boxes = cv2.addWeighted(views, 0.5, second, 0.5, 0), Boxes.join([boxes, more])
                    files.append(str(other.labels))
            if rng.random() < self.preset.flip:
                views, boxes, camera = flipped(views, boxes, camera, frame.rig.baseline_m)
            zoom, shift = 1.0, np.zeros(2)
            if rng.random() < self.preset.crop:
                zoom, shift = 1 + _ZOOM * float(np.clip(rng.normal(), -2, 2)), _SHIFT * rng.normal(size=2).clip(-2, 2)
            corner = ((zoom - 1) / 2 + shift) * self.preset.size
            crop = Crop(zoom, corner[0], corner[1], *self.preset.size, mirrored=False)
            views = np.stack([crop.pixels(view) for view in views])
            objects.append(self._targets(place, boxes, camera, crop))
            maps.append((self._depth_map(objects[-1]), self._block_matched(views)))
            if rng.random() < self.preset.photometric:
                views = exposed(views.reshape(-1, *views.shape[2:]), rng).reshape(views.shape)
            pairs.append(views)
        columns = [*map(np.concatenate, zip(*objects, strict=True)), *map(np.stack, zip(*maps, strict=True))]
        truth = Truth(*(torch.from_numpy(x if x.dtype.kind == "i" else x.astype(np.float32)) for x in columns))
        return Batch((torch.from_numpy(np.concatenate(np.stack(pairs, 1))), truth), files)

    def _read(self, frame: Frame) -> tuple[np.ndarray, Boxes, Camera]:
        """The views, boxes and camera at the network's size. What KITTI labels beside the classes is background."""
        assert frame.boxes is not None
        left, right = as_pair(frame.left, frame.right)
        rig = frame.rig.for_images(left.shape[1], left.shape[0])
        camera, known = self.detector.camera(rig), np.isin(frame.boxes.label, self.preset.classes[:-1])
        boxes = frame.boxes.relabelled(np.where(known, frame.boxes.label, UNKNOWN))
        boxes = boxes[(known | ~np.isin(frame.boxes.label, KITTI_CLASSES)) & (boxes.center[:, 2] > _NEAREST_M)]
        boxes = replace(boxes, box2d=self.detector.box2d(boxes.box2d, rig.camera, camera))
        return self.detector.views(left, right), boxes, camera

    def _targets(self, place: int, boxes: Boxes, camera: Camera, crop: Crop) -> tuple[np.ndarray, ...]:
        """The first columns of `Truth`. Zoomed in, things look nearer by that factor, in size and in disparity."""
        size, seen = np.array(self.preset.size), camera.scaled(crop.scale, crop.scale).cropped(crop.left, crop.top)
        box2d = np.clip((self.detector.box2d(boxes.box2d, camera, seen) + 0.5) / np.tile(size, 2), 0, 1)
        centre, depth = (seen.project(boxes.center) + 0.5) / size, boxes.center[:, 2] / crop.scale
        reach = np.hstack([centre - box2d[:, :2], box2d[:, 2:] - centre])
        kept = (reach > 0).all(1) & (depth < self.preset.farthest_m)
        classes = np.array([self.preset.classes.index(label) for label in boxes.label], int)
        columns = np.full(len(boxes), place), classes, np.hstack([centre, reach]), boxes.size, boxes.alpha, depth
        return tuple(column[kept] for column in columns)

    def _depth_map(self, targets: tuple[np.ndarray, ...]) -> np.ndarray:
        cells = np.array(self.preset.size) // LEVEL_PX
        painted = np.full(cells[::-1], 10 * self.preset.farthest_m)
        for box, depth in zip(targets[2], targets[5], strict=True):
            (left, top), (right, bottom) = (
                np.floor((box[:2] - box[2:4]) * cells + 1e-6),
                np.ceil((box[:2] + box[4:]) * cells),
            )
            window = painted[int(top) : int(bottom), int(left) : int(right)]
            np.minimum(window, depth, out=window)
        return painted

    def _block_matched(self, views: np.ndarray) -> np.ndarray:
        levels = self.preset.correlation_steps[0]
        matcher = cv2.StereoBM.create(16 * -(-levels * LEVEL_PX // 16), 9)
        disparity = matcher.compute(grey(views[0]), grey(views[1]))[2::LEVEL_PX, 2::LEVEL_PX] / 16
        return disparity * ((disparity > 0) & (disparity < (levels - 1) * LEVEL_PX))


def flipped(views: np.ndarray, boxes: Boxes, camera: Camera, baseline_m: float) -> tuple[np.ndarray, Boxes, Camera]:
    """In a mirror the right camera is the left one, so the views swap and the labels move to it."""
    last = views.shape[2] - 1
    moved = replace(boxes, center=boxes.center - (baseline_m, 0, 0))
    before, after = (camera.project(np.maximum(x.corners(), (-np.inf, -np.inf, 0.1)))[..., 0] for x in (boxes, moved))
    # An edge that the image cuts off is not the object's own, so there the projected box stands in for it.
    left = np.where(boxes.box2d[:, 0] > 1, boxes.box2d[:, 0] + after.min(1) - before.min(1), after.min(1))
    right = np.where(boxes.box2d[:, 2] < last - 2, boxes.box2d[:, 2] + after.max(1) - before.max(1), after.max(1))
    box2d = np.column_stack([last - right, boxes.box2d[:, 1], last - left, boxes.box2d[:, 3]])
    mirrored = replace(boxes, center=moved.center * (-1, 1, 1), yaw=wrap_angle(np.pi - boxes.yaw), box2d=box2d)
    return np.ascontiguousarray(views[::-1, :, ::-1]), mirrored, replace(camera, cx=last - camera.cx)
