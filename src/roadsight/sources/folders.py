"""Pairs of image files: two images, folders or patterns, and the layouts of KITTI, EuRoC and Middlebury."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from roadsight.errors import InputError
from roadsight.sources.calibration import Calibration
from roadsight.sources.frame import NS, Failure, Source, StereoFrame
from roadsight.sources.images import SUFFIXES, as_image
from roadsight.sources.listing import by_stem, files_by_stem
from roadsight.sources.timing import paired_by_time, read_stamps, skew_message, stamp_in_name

SKEW_NS = 5_000_000
_VIEW_FOLDERS = (
    ("image_2", "image_3"),
    ("colored_0", "colored_1"),
    ("image_0", "image_1"),
    ("left", "right"),
    ("left-image", "right-image"),
    ("image_02/data", "image_03/data"),
    ("image_00/data", "image_01/data"),
    ("cam0/data", "cam1/data"),
)
_UNRELATED_FOLDERS = ("image_2", "colored_0", "image_0")  # unless they have times, as odometry's do
_TRACKING_PERIOD_NS = NS // 10
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class FrameFiles:
    """A frame that has not been read yet, so that a fault in it costs that frame alone."""

    name: str
    left: Path | None
    right: Path | None
    time_ns: int | None = None
    skew_ns: int | None = None  # where the other view is too far off in time

    def read(self, calibration: Calibration | None) -> StereoFrame:
        if self.skew_ns is not None:
            raise InputError(f"{self.left or self.right}: {skew_message(self.skew_ns)}")
        if self.left is None or self.right is None:
            raise InputError(f"{self.left or self.right}: its {'right' if self.left else 'left'} view is missing")
        left, right = as_image(self.left), as_image(self.right)
        return StereoFrame(
            self.name,
            left,
            right,
            calibration.rig_for(self.left) if calibration else None,
            self.time_ns,
            path=self.left,
        )


def open_files(frames: Sequence[FrameFiles], calibration: Calibration | None) -> Source:
    def read() -> Iterator[StereoFrame | Failure]:
        for files in frames:
            try:
                yield files.read(calibration)
            except InputError as error:
                yield Failure(files.name, str(error))

    first = next((files for files in frames if files.left), frames[0])
    left = (first.left or Path()).absolute()
    if calibration and calibration.paths and not calibration.paths[0].is_dir():
        calibration.rig_for(left)  # a fault in it would fail every frame alike
    unrelated = (left.parent.name in _UNRELATED_FOLDERS and first.time_ns is None) or left.stem == "im0"
    return Source(read(), len(frames), sequence=len(frames) > 1 and not unrelated)


def find_frames(source: str | Path, right: str | Path | None = None, skew_ns: int = SKEW_NS) -> list[FrameFiles]:
    """The frames of two images, folders or patterns, or of one folder that holds both views."""
    if right is None:
        folder = Path(source)
        if not folder.is_dir():
            raise InputError(
                f"{folder}: {'give the right view after it' if folder.exists() else 'no such file or folder'}"
            )
        if (folder / "im0.png").exists():
            return [FrameFiles("im0", folder / "im0.png", folder / "im1.png")]
        if scenes := sorted(folder.glob("*/im0.png")):
            return [FrameFiles(left.parent.name, left, left.with_name("im1.png")) for left in scenes]
        source, right = _view_folders(folder)
    if Path(source).is_file() and Path(right).is_file():
        return [FrameFiles(Path(source).stem, Path(source), Path(right), stamp_in_name(Path(source).stem))]
    lefts, rights = list_images(source), list_images(right)
    if all(stamp_in_name(stem) for stem in (*lefts, *rights)):
        return _paired_by_time(lefts, rights, skew_ns)
    return _timed(_paired_by_name(lefts, rights), min(lefts.values()), min(rights.values()), skew_ns)


def list_images(where: str | Path) -> dict[str, Path]:
    """The images of a folder or a pattern, by their names."""
    path = Path(where)
    if path.exists():
        images = files_by_stem(path, SUFFIXES) if path.is_dir() else {path.stem: path}
    else:
        images = by_stem(map(Path, glob.glob(str(path.expanduser()))), SUFFIXES)  # noqa: PTH207 (it may be absolute)
    if not images:
        raise InputError(f"{where}: {'there are no images here' if path.exists() else 'no such file or folder'}")
    return images


def _view_folders(folder: Path) -> tuple[Path, Path]:
    if (sequence := folder.absolute()).parent.name == "image_02":
        return folder, sequence.parent.with_name("image_03") / sequence.name
    for depth in ("", "*/", "*/*/"):
        for left, right in _VIEW_FOLDERS:
            found = [path.parents[left.count("/")] for path in sorted(folder.glob(depth + left)) if path.is_dir()]
            if len(found) == 1:
                return found[0] / left, found[0] / right
            if found:
                raise InputError(f"{folder}: this holds {len(found)} recordings. Name one, such as {found[0]}")
        if sequences := sorted(folder.glob(depth + "image_02/[0-9]*")):
            if len(sequences) > 1:
                raise InputError(f"{folder}: this holds {len(sequences)} sequences. Name one, such as {sequences[0]}")
            return _view_folders(sequences[0])
    raise InputError(
        f"{folder}: no stereo pairs were found. It should hold left and right, or be laid out as KITTI, EuRoC or "
        "Middlebury have it. Otherwise name the left and the right images"
    )


def _paired_by_name(lefts: dict[str, Path], rights: dict[str, Path]) -> list[FrameFiles]:
    """Never by position, so that one missing image cannot shift the rest."""
    if not lefts.keys() & rights.keys():
        lefts, rights = _without_sides(lefts), _without_sides(rights)
    if not lefts.keys() & rights.keys():
        raise InputError(
            f"{next(iter(lefts.values()))}: no right image has the name of a left one. Names may differ only by left "
            "and right, or L and R"
        )
    names = {key: path.stem for key, path in (rights | lefts).items()}
    return [FrameFiles(names[key], lefts.get(key), rights.get(key)) for key in sorted(names, key=_counting_order)]


def _paired_by_time(lefts: dict[str, Path], rights: dict[str, Path], skew_ns: int) -> list[FrameFiles]:
    views = sorted(
        (stamp_in_name(stem) or 0, side, path)
        for side, images in enumerate((lefts, rights))
        for stem, path in images.items()
    )
    pairs = list(paired_by_time(((side, stamp, path) for stamp, side, path in views), skew_ns))
    in_step = any(left and right for left, right, _ in pairs)  # then a lone view is a lost frame, not a late camera
    names = [(left or right or Path()).stem for left, right, _ in pairs]
    return [
        FrameFiles(name, left, right, stamp_in_name(name), None if in_step else apart)
        for name, (left, right, apart) in zip(names, pairs, strict=True)
    ]


def _timed(frames: list[FrameFiles], left: Path, right: Path, skew_ns: int) -> list[FrameFiles]:
    """With the times that KITTI's layouts keep beside the images, which are numbered from 0."""
    roots = [path.absolute().parent.parent for path in (left, right)]
    files = [next((root / n for n in ("timestamps.txt", "times.txt") if (root / n).is_file()), None) for root in roots]
    if not all(frame.name.isdecimal() for frame in frames):
        return frames
    if files[0] is None:
        tracking = roots[0].name == "image_02" and left.parent.name.isdecimal()
        return (
            [replace(frame, time_ns=int(frame.name) * _TRACKING_PERIOD_NS) for frame in frames] if tracking else frames
        )
    stamps = [dict(enumerate(read_stamps(file or files[0]))) for file in files]
    timed = []
    for frame in frames:
        own, other = (side.get(int(frame.name)) for side in stamps)
        apart = abs(own - other) if own is not None and other is not None else 0
        timed.append(replace(frame, time_ns=own, skew_ns=apart if apart > skew_ns else None))
    return timed


def _without_sides(images: dict[str, Path]) -> dict[str, Path]:
    keyed = {_SIDE.sub("", stem): path for stem, path in images.items()}
    return keyed if len(keyed) == len(images) else images


def _counting_order(name: str) -> list[str]:
    return [part.zfill(32) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
