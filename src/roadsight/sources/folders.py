"""Finding the pairs in what a user names, and the calibration of each."""

import glob
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.rig import Rig
from roadsight.sources.images import SUFFIXES, as_image
from roadsight.sources.listing import by_stem, files_by_stem

_VIEW_FOLDERS = (
    ("image_2", "image_3"),
    ("colored_0", "colored_1"),
    ("image_0", "image_1"),
    ("left", "right"),
    ("left-image", "right-image"),
)
_GREY_FOLDERS = ("image_0", "image_00")  # KITTI's cameras 0 and 1
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Calibration:
    """How to come by each frame's rig."""

    path: Path | None = None  # a file, or a folder with one a frame; by default, where the data set keeps it
    unit: str | None = None
    size: tuple[int, int] | None = None  # of the images that it was made for
    corrected: bool = True  # whether to keep the rig's disparity correction

    def rig_for(self, left: Path) -> Rig:
        return _load(self, self._file_for(left), left.parent.name in _GREY_FOLDERS)

    def _file_for(self, left: Path) -> Path:
        if self.path and not self.path.is_dir():
            return self.path
        left = left.absolute()
        root, names = left.parent.parent, (f"{left.stem}.txt", f"{left.stem.split('_')[0]}.txt")
        folders = [self.path] if self.path else [root / "calib", root / "calib_cam_to_cam"]
        places = [folder / name for folder in folders for name in names]
        places += [
            folder / name
            for folder in ([self.path] if self.path else [left.parent, root])
            for name in ("calib.txt", "K.txt")
        ]
        if found := next((place for place in places if place.is_file()), None):
            return found
        raise InputError(f"{left}: no calibration was found for it, such as {places[0]}. Give one with --calib")


@lru_cache(maxsize=8)
def _load(calibration: Calibration, path: Path, grey_pair: bool) -> Rig:
    rig = Rig.load(path, unit=calibration.unit, grey_pair=grey_pair)
    rig = replace(rig, size=calibration.size) if calibration.size else rig
    return rig if calibration.corrected else rig.uncorrected()


@dataclass(frozen=True, eq=False)
class StereoFrame:
    name: str
    left: np.ndarray
    right: np.ndarray
    rig: Rig


@dataclass(frozen=True)
class FrameFiles:
    """A frame that has not been read yet, so that a fault in it costs that frame alone."""

    name: str
    left: Path | None
    right: Path | None

    def read(self, calibration: Calibration) -> StereoFrame:
        if self.left is None or self.right is None:
            raise InputError(f"{self.left or self.right}: its {'right' if self.left else 'left'} view is missing")
        return StereoFrame(self.name, as_image(self.left), as_image(self.right), calibration.rig_for(self.left))


def find_frames(source: str | Path, right: str | Path | None = None) -> list[FrameFiles]:
    """The frames of two images, folders or patterns, or of one folder that holds both views."""
    if right is None:
        return _frames_in(Path(source))
    if Path(source).is_file() and Path(right).is_file():
        return [FrameFiles(Path(source).stem, Path(source), Path(right))]
    return _paired(_images(source), _images(right))


def _frames_in(folder: Path) -> list[FrameFiles]:
    if not folder.is_dir():
        problem = "this is one file. Give the right view after it" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {problem}")
    for left, right in _VIEW_FOLDERS:
        if (folder / left).is_dir():
            return _paired(_images(folder / left), _images(folder / right))
    if (folder / "im0.png").exists():
        return [FrameFiles("im0", folder / "im0.png", folder / "im1.png")]
    if scenes := sorted(folder.glob("*/im0.png")):
        return [FrameFiles(left.parent.name, left, left.with_name("im1.png")) for left in scenes]
    raise InputError(
        f"{folder}: no stereo pairs were found. It should hold image_2 and image_3, left and right, or im0.png and "
        "im1.png. Otherwise name the left and the right images"
    )


def _images(where: str | Path) -> dict[str, Path]:
    path = Path(where)
    if path.exists():
        images = files_by_stem(path, SUFFIXES) if path.is_dir() else {path.stem: path}
    else:
        images = by_stem(map(Path, glob.glob(str(path.expanduser()))), SUFFIXES)  # noqa: PTH207 (patterns may be absolute)
    if not images:
        raise InputError(f"{where}: {'there are no images here' if path.exists() else 'no such file or folder'}")
    return images


def _paired(lefts: dict[str, Path], rights: dict[str, Path]) -> list[FrameFiles]:
    """By name and never by position, so that one missing image cannot shift the rest."""
    if not lefts.keys() & rights.keys():
        lefts, rights = _without_sides(lefts), _without_sides(rights)
    if not lefts.keys() & rights.keys():
        with about(next(iter(lefts.values()))):
            raise InputError(
                "no right image has the name of a left one. Names may differ only by left and right, or L and R"
            )
    names = {key: path.stem for key, path in (rights | lefts).items()}
    return [FrameFiles(names[key], lefts.get(key), rights.get(key)) for key in sorted(names, key=_counting_order)]


def _without_sides(images: dict[str, Path]) -> dict[str, Path]:
    keyed = {_SIDE.sub("", stem): path for stem, path in images.items()}
    return keyed if len(keyed) == len(images) else images


def _counting_order(name: str) -> list[str]:
    return [part.zfill(32) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
