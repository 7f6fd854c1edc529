"""Training frames in KITTI's object and tracking layouts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.geometry import Boxes
from roadsight.geometry.boxes import CLASSES, DONT_CARE, UNKNOWN
from roadsight.rig import Rig
from roadsight.sources.images import SUFFIXES
from roadsight.sources.labels import parse_labels
from roadsight.sources.listing import files_by_stem, read_split

_RENAMED = {"person_sitting": "pedestrian", "person": "pedestrian", "misc": UNKNOWN, "tram": UNKNOWN}
KITTI_CLASSES = (*CLASSES, *_RENAMED, DONT_CARE)
_LARGEST_BYTES = 64 << 20
_LARGEST_M = 1000


@dataclass(frozen=True, eq=False)
class Frame:
    """The files of one frame. Those of `right` and `lidar` need not exist."""

    name: str
    left: Path
    right: Path
    lidar: Path
    calibration: Path
    rig: Rig
    boxes: Boxes | None  # in the camera's frame; None where the frame has no labels
    labels: Path | None = None
    lines: tuple[str, ...] = ()  # of its labels, in the object layout

    def simplified(self, kept: Sequence[str] = ()) -> Frame:
        """With KITTI's rare classes put into those of the compact model, unless they are to be `kept`."""
        if self.boxes is None:
            return self
        labels = [label if label in kept else _RENAMED.get(label, label) for label in map(str, self.boxes.label)]
        return replace(self, boxes=self.boxes.relabelled(labels))


def read_drives(path: Path) -> dict[str, str]:
    """The drive that each frame of the object benchmark was cut from."""
    return {name: drive for name, drive, _ in (line.split("\t") for line in path.read_text().splitlines()[1:])}


def find_frames(folder: Path) -> list[Frame]:
    """The frames of a folder in either layout, or of its `training` folder."""
    folder = folder / "training" if (folder / "training").is_dir() else folder
    frames = tracking_frames(folder) if (folder / "image_02").is_dir() else object_frames(folder)
    if not frames:
        raise InputError(f"{folder}: there are no images in image_2, nor sequences in image_02")
    return frames


def object_frames(folder: Path) -> list[Frame]:
    frames, rights = [], _images(folder / "image_3")
    for name, left in _images(folder / "image_2").items():
        calibration, labels = folder / "calib" / f"{name}.txt", folder / "label_2" / f"{name}.txt"
        right, lidar = rights.get(name, folder / "image_3" / left.name), folder / "velodyne" / f"{name}.bin"
        frame = Frame(name, left, right, lidar, calibration, Rig.load(calibration), None, labels)
        if labels.exists():
            frame = _labelled(frame, dict(enumerate(read_text(labels, _LARGEST_BYTES).splitlines(), 1)))
        frames.append(frame)
    return frames


def tracking_frames(folder: Path) -> list[Frame]:
    frames = []
    for sequence in sorted(path.name for path in (folder / "image_02").glob("[!.]*/")):
        calibration, labels = folder / "calib" / f"{sequence}.txt", folder / "label_02" / f"{sequence}.txt"
        rig, rights, by_frame = Rig.load(calibration), _images(folder / "image_03" / sequence), _by_frame(labels)
        for name, left in _images(folder / "image_02" / sequence).items():
            if not name.isdecimal():
                raise InputError(f"{left}: in the tracking layout, an image's name is its frame number")
            right = rights.get(name, folder / "image_03" / sequence / left.name)
            lidar = folder / "velodyne" / sequence / f"{name}.bin"
            frame = Frame(f"{sequence}_{name}", left, right, lidar, calibration, rig, None, labels)
            frames.append(_labelled(frame, by_frame[int(name)]))
    return frames


def listed(frames: Sequence[Frame], split: Path) -> list[Frame]:
    """The frames that a split list names. A line is a frame, such as 000123 or 0004/000012, or a whole sequence."""
    by_name = defaultdict(list)
    for frame in frames:
        by_name[frame.name].append(frame)
        if frame.left.parent.parent.name == "image_02":
            by_name[frame.left.parent.name].append(frame)
    return list(dict.fromkeys(frame for name in read_split(split, by_name) for frame in by_name[name]))


def _images(folder: Path) -> dict[str, Path]:
    return files_by_stem(folder, SUFFIXES) if folder.is_dir() else {}


def _by_frame(labels: Path) -> defaultdict[int, dict[int, str]]:
    """For each frame of a sequence, its lines by their number, without frame and track."""
    lines: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for number, line in enumerate(read_text(labels, _LARGEST_BYTES).splitlines(), 1):
        if words := line.split(maxsplit=2):
            if len(words) < 3 or not words[0].isdecimal():
                raise InputError(f"{labels}: line {number} should start with a frame number and a track number")
            lines[int(words[0])][number] = words[2]
    return lines


def _labelled(frame: Frame, lines: dict[int, str]) -> Frame:
    lines = {number: line for number, line in lines.items() if line.strip() and not line.lstrip().startswith("#")}
    with about(frame.labels):
        boxes = parse_labels(lines.values(), frame.rig.label_from_camera, list(lines)).boxes
        sound = (boxes.size > 0).all(1) & (np.abs(np.hstack([boxes.size, boxes.center])) < _LARGEST_M).all(1)
        sound &= (boxes.box2d[:, 2:] >= boxes.box2d[:, :2]).all(1)
        if len(broken := np.flatnonzero(~sound & (boxes.label != DONT_CARE))):
            raise InputError(
                f"line {list(lines)[broken[0]]} needs a 3D box with sizes above 0, in metres, and a 2D box that runs "
                "from left and top to right and bottom"
            )
    return replace(frame, boxes=boxes, lines=tuple(lines.values()))
