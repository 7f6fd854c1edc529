"""The shipped model's training data, as docs/training.md lays it out, and what is held out of it."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.perception.pipeline import Pipeline
from roadsight.rig import Rig
from roadsight.sources.disparity_files import read_disparity
from roadsight.sources.images import as_image, grey
from roadsight.training.data.disparity_labels import glass_labels, lidar_labels, model_labels
from roadsight.training.data.frames import Frame, object_frames, read_drives, tracking_frames
from roadsight.training.data.pairs import Pair

_PARTS = ("left-train", "stereo", "tracking", "kitti2012", "road", "drives.tsv")
# The detector never trains on these drives, so that settings can be chosen on their labelled pairs.
HELD_OUT_DRIVES = tuple(f"2011_09_26_drive_{number}_sync" for number in ("0001", "0005", "0011", "0013", "0020"))
_HELD_OUT_SEQUENCES = ("0000", "0003")  # drives 0005 and 0013 in the tracking benchmark
_HELD_OUT_2012 = 15  # every fifteenth pair, from the matcher
_GREY_RIG = Rig(Camera(718.9, 718.9, 607.2, 185.2), 0.537)  # KITTI 2012 comes without calibrations; this is typical
# How far each kind of disparity label counts, where 16 is an exact label in a dense map. Sparse ones count for more.
_TRUST = {"kitti2012": 32, "lidar": 64, "model": 6, "glass": 16, "rendered": 10}


@dataclass(frozen=True)
class Corpus:
    root: Path

    def __post_init__(self) -> None:
        if missing := [part for part in _PARTS if not (self.root / part).exists()]:
            raise InputError(f"{self.root}: there is no {missing[0]} here. docs/training.md gives the layout")

    def left_images(self) -> list[Frame]:
        return [frame.simplified() for frame in object_frames(self.root / "left-train") if not self._held_out(frame)]

    def detector_pairs(self) -> list[Frame]:
        """Real pairs, with labels or without."""
        return [frame for frame in self._colour_pairs + self._grey_pairs if not self._held_out(frame)]

    def matcher_pairs(self) -> tuple[list[Pair], list[Pair], list[Pair]]:
        """Those of KITTI 2012, those with a LiDAR scan, and those with model labels alone."""
        frames = [frame for index, frame in enumerate(self._grey_pairs) if index % _HELD_OUT_2012]
        truth, glazed = self.root / "kitti2012" / "disp_noc", partial(_with_glass, Pipeline())
        return (
            [glazed(frame, dense_pair(frame, truth, "kitti2012")) for frame in frames],
            [glazed(frame, _sparse_pair(frame)) for frame in self._colour_pairs if frame.lidar.exists()],
            [glazed(frame, _sparse_pair(frame)) for frame in self._colour_pairs if not frame.lidar.exists()],
        )

    @cached_property
    def _colour_pairs(self) -> list[Frame]:
        tracking = tracking_frames(self.root / "tracking")[::3]  # neighbours are nearly the same
        frames = object_frames(self.root / "stereo") + tracking + object_frames(self.root / "road")
        return [frame.simplified() for frame in frames]

    @cached_property
    def _grey_pairs(self) -> list[Frame]:
        folder = self.root / "kitti2012"
        lefts = sorted((folder / "image_0").glob("*.png"))
        return [
            Frame(left.stem, left, folder / "image_1" / left.name, folder, folder, _GREY_RIG, None) for left in lefts
        ]

    @cached_property
    def _drives(self) -> dict[str, str]:
        return read_drives(self.root / "drives.tsv")

    def _held_out(self, frame: Frame) -> bool:
        return self._drives.get(frame.name) in HELD_OUT_DRIVES or frame.left.parent.name in _HELD_OUT_SEQUENCES


def dense_pair(frame: Frame, folder: Path, kind: str) -> Pair:
    """A pair whose disparity is a 16-bit PNG in `folder`."""
    disparity = np.nan_to_num(read_disparity(folder / f"{frame.name}.png")).astype(np.float16)
    left, right = grey(as_image(frame.left)), grey(as_image(frame.right))
    return Pair(left, right, disparity, np.full(disparity.shape, _TRUST[kind], np.uint8))


def _with_glass(labeller: Pipeline, frame: Frame, pair: Pair) -> Pair:
    glass = glass_labels(labeller(frame.left, frame.right, frame.rig))
    wrong = (glass > 0) & (pair.disparity < glass - 2)
    pair.disparity[wrong], pair.trust[wrong] = glass[wrong], _TRUST["glass"]
    return pair


def _sparse_pair(frame: Frame) -> Pair:
    left, right = grey(as_image(frame.left)), grey(as_image(frame.right))
    disparity, trust = model_labels(left, right), np.full(left.shape, _TRUST["model"], np.uint8)
    if frame.lidar.exists():
        lidar = lidar_labels(frame, left.shape)
        near = cv2.dilate(lidar, np.ones((5, 5), np.uint8))
        disparity[(near > 0) & (np.abs(near - disparity) > 2.5)] = 0
        disparity[lidar > 0], trust[lidar > 0] = lidar[lidar > 0], _TRUST["lidar"]
    return Pair(left, right, disparity.astype(np.float16), trust)
