"""A user's labelled frames, checked before any time is spent on them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roadsight.errors import InputError, about
from roadsight.rig import Rig
from roadsight.sources.images import image_size
from roadsight.training.data.frames import Frame, find_frames, listed


@dataclass(frozen=True)
class Data:
    """Folders in KITTI's layouts. `val_split` picks from the `val` folders, or without those from `folders`."""

    folders: Sequence[Path]
    split: Path | None = None
    val: Sequence[Path] = ()
    val_split: Path | None = None
    extra: Sequence[Path] = ()  # with rendered obstacles

    def frames(self) -> tuple[list[Frame], list[Frame], list[Frame]]:
        """Those to train on, the extra ones, and those to validate on."""
        for folder in (*self.folders, *self.extra):
            if "ar-ood" in str(folder).lower().replace("_", "-"):
                raise InputError(f"{folder}: KITTI-AR-OoD is a test set. Train on AR-ExD, and give this one to --val")
        own = _frames(self.folders)
        val = _frames(self.val) if self.val else own if self.val_split else []
        val = listed(val, self.val_split) if self.val_split else val
        held_out = {frame.left.resolve() for frame in val}
        train = listed(own, self.split) if self.split else [f for f in own if f.left.resolve() not in held_out]
        if shared := [frame for frame in train if frame.left.resolve() in held_out]:
            raise InputError(f"{shared[0].left} is listed both for training and for validation. Take it out of one")
        if not train:
            raise InputError("every frame is kept for validation, and none is left to train on")
        # An extra frame is a copy of the frame that its name starts with, and must not bring that one into training.
        names = {frame.name for frame in val} - {frame.name for frame in train}
        extra = [frame for frame in _frames(self.extra) if frame.name.partition("+")[0] not in names]
        for frame in train + extra + val:
            if frame.boxes is None:
                raise InputError(f"{frame.labels}: there is no such file. A frame without objects needs an empty one")
        return train, extra, val


def fitted_rig(frame: Frame, paired: bool) -> Rig:
    """The frame's rig for the size of its images, whose headers are checked. The labels' pixels must be rectified."""
    size = image_size(frame.left)
    if paired and not frame.right.is_file():
        raise InputError(f"{frame.right}: there is no such file, and {frame.left} needs its right view")
    if paired and image_size(frame.right) != size:
        raise InputError(f"{frame.right}: its size is not that of {frame.left}")
    with about(frame.calibration):
        if frame.rig.optics:
            raise InputError("training takes rectified images, with their rectified calibration")
        return frame.rig.for_images(*size)


def fingerprint(frames: Sequence[Frame]) -> str:
    """It changes with the frames and their labels, and not with where they lie."""
    return hashlib.sha256(repr([(frame.name, frame.lines) for frame in frames]).encode()).hexdigest()


def _frames(folders: Sequence[Path]) -> list[Frame]:
    return [frame for folder in folders for frame in find_frames(folder)]
