"""Training frames in KITTI's object and tracking layouts."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import UNKNOWN
from roadsight.rig import Rig
from roadsight.sources.labels import parse_labels, read_labels

_RENAMED = {"person_sitting": "pedestrian", "person": "pedestrian", "misc": UNKNOWN, "tram": UNKNOWN}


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


def read_drives(path: Path) -> dict[str, str]:
    """The drive that each frame of the object benchmark was cut from."""
    return {name: drive for name, drive, _ in (line.split("\t") for line in path.read_text().splitlines()[1:])}


def object_frames(folder: Path) -> list[Frame]:
    frames = []
    for left in sorted((folder / "image_2").glob("[!.]*")):
        calibration, labels = folder / "calib" / f"{left.stem}.txt", folder / "label_2" / f"{left.stem}.txt"
        rig = Rig.load(calibration)
        boxes = _renamed(read_labels(labels, rig.label_from_camera).boxes) if labels.exists() else None
        right, lidar = folder / "image_3" / left.name, folder / "velodyne" / f"{left.stem}.bin"
        frames.append(Frame(left.stem, left, right, lidar, calibration, rig, boxes))
    return frames


def tracking_frames(folder: Path) -> list[Frame]:
    frames = []
    for calibration in sorted((folder / "calib").glob("*.txt")):
        sequence, rig, lines = calibration.stem, Rig.load(calibration), defaultdict(list)
        for line in (folder / "label_02" / calibration.name).read_text().splitlines():
            number, _track, label = line.split(maxsplit=2)
            lines[int(number)].append(label)
        for left in sorted((folder / "image_02" / sequence).glob("[!.]*")):
            boxes = _renamed(parse_labels(lines[int(left.stem)], rig.label_from_camera).boxes)
            right, lidar = (
                folder / "image_03" / sequence / left.name,
                folder / "velodyne" / sequence / f"{left.stem}.bin",
            )
            frames.append(Frame(f"{sequence}_{left.stem}", left, right, lidar, calibration, rig, boxes))
    return frames


def _renamed(boxes: Boxes) -> Boxes:
    return boxes.relabelled([_RENAMED.get(box.label, box.label) for box in boxes])
