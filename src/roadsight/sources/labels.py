"""KITTI's label and result lines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.geometry import Boxes
from roadsight.geometry.boxes import DONT_CARE

_LARGEST_BYTES = 1 << 20
Offset = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Labels:
    """The lines of one frame, `dontcare` regions included. Labels without a score have score 1."""

    boxes: Boxes
    truncation: np.ndarray  # (N,) the share that lies outside the image
    occlusion: np.ndarray  # (N,) 0 visible, 1 partly hidden, 2 largely hidden, 3 not known
    alpha: np.ndarray  # (N,) the observation angle as the file has it

    @classmethod
    def of(cls, boxes: Boxes) -> Labels:
        """Boxes that are in plain view."""
        return cls(boxes, np.zeros(len(boxes)), np.zeros(len(boxes)), boxes.alpha)

    @classmethod
    def join(cls, parts: Sequence[Labels]) -> Labels:
        columns = zip(*((part.truncation, part.occlusion, part.alpha) for part in parts), strict=True)
        return cls(Boxes.join([part.boxes for part in parts]), *map(np.concatenate, columns))


def parse_labels(lines: Iterable[str], label_from_camera: Offset = (0, 0, 0), numbers: Sequence[int] = ()) -> Labels:
    """Labels from their lines, moved into the camera's frame when the rig's `label_from_camera` is given.

    `numbers` are the lines' own, where they were picked from a longer file.
    """
    names, rows = [], []
    for number, line in zip(numbers or count(1), lines, strict=False):
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        try:
            rows.append([float(word) for word in words[1:]] + [1.0] * (len(words) == 15))
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        if len(rows[-1]) != 15 or not np.isfinite(sum(rows[-1])):
            raise InputError(
                f"line {number} should be a class, 14 finite numbers and perhaps a score, with spaces between"
            )
        names.append(words[0].lower())
    table = np.array(rows).reshape(len(rows), 15)
    size = table[:, [9, 8, 7]]
    center = table[:, 10:13] - label_from_camera
    center[:, 1] -= size[:, 2] / 2
    boxes = Boxes(np.array(names, str), table[:, 14], np.zeros(len(rows)), center, size, table[:, 13], table[:, 3:7])
    return Labels(boxes, table[:, 0], table[:, 1], table[:, 2])


def read_labels(path: Path, label_from_camera: Offset = (0, 0, 0)) -> Labels:
    """One label or result file."""
    text = read_text(path, _LARGEST_BYTES)
    with about(path):
        return parse_labels(text.splitlines(), label_from_camera)


def format_labels(boxes: Boxes, label_from_camera: Offset = (0, 0, 0), as_truth: bool = False) -> str:
    """Result lines, which end in the score, with -1 for truncation and occlusion; or labels of things in plain view."""
    base = boxes.center + label_from_camera + boxes.size[:, 2:] * (0, 0.5, 0)
    table = np.column_stack([boxes.alpha, boxes.box2d, boxes.size[:, ::-1], base, boxes.yaw])
    names = ["DontCare" if label == DONT_CARE else label.capitalize() for label in boxes.label]
    state, ends = ("0.00 0", [""] * len(boxes)) if as_truth else ("-1 -1", [f" {score:.5f}" for score in boxes.score])
    rows = zip(names, table, ends, strict=True)
    return "".join(f"{name} {state} {' '.join(f'{x:.3f}' for x in row)}{end}\n" for name, row, end in rows)
