"""KITTI's label and result lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsight.geometry import Boxes


@dataclass(frozen=True, eq=False)
class Labels:
    """The lines of one frame, `dontcare` regions included. Labels without a score have score 1."""

    boxes: Boxes
    truncation: np.ndarray  # (N,) the share that lies outside the image
    occlusion: np.ndarray  # (N,) 0 visible, 1 partly hidden, 2 largely hidden, 3 not known
    alpha: np.ndarray  # (N,) the observation angle as the file has it


def parse_labels(lines: Iterable[str], label_from_camera: tuple[float, float, float] = (0, 0, 0)) -> Labels:
    """Labels from their lines, moved into the camera's frame when the rig's `label_from_camera` is given."""
    rows = [row for line in lines if (row := line.split())]
    table = np.array([(row + ["1"])[1:16] for row in rows], float).reshape(len(rows), 15)
    size = table[:, [9, 8, 7]]
    center = table[:, 10:13] - label_from_camera
    center[:, 1] -= size[:, 2] / 2
    names = np.array([row[0].lower() for row in rows], str)
    boxes = Boxes(names, table[:, 14], np.zeros(len(rows)), center, size, table[:, 13], table[:, 3:7])
    return Labels(boxes, table[:, 0], table[:, 1], table[:, 2])


def read_labels(path: Path, label_from_camera: tuple[float, float, float] = (0, 0, 0)) -> Labels:
    """One label or result file."""
    return parse_labels(path.read_text(encoding="utf-8-sig").splitlines(), label_from_camera)
