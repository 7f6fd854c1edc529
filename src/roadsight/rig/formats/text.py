"""Calibration text made of named rows of numbers."""

import re

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera


def numbers(text: str, name: str) -> np.ndarray:
    """The numbers in `text`, which spaces, commas, semicolons and brackets may set apart."""
    words = re.findall(r"[^\s,;\[\]]+", text)
    try:
        return np.array(words, float)
    except ValueError as error:
        raise InputError(f"{name} should hold only numbers ({error})") from None


def camera_of(matrix: np.ndarray) -> Camera:
    """The camera of an intrinsic or projection matrix."""
    return Camera(*matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())


class Entries:
    """Lines of the form `name: values`, `name=values` or `name values`. A `#` starts a comment."""

    def __init__(self, text: str) -> None:
        self._rows: dict[str, set[str]] = {}
        for line in text.splitlines():
            if row := re.match(r"\s*([A-Za-z]\w*)\s*[:=\s]([^#]*)", line):
                self._rows.setdefault(row[1].lower(), set()).add(row[2].strip())

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._rows

    def array(self, name: str, *shape: int) -> np.ndarray:
        rows = self._rows.get(name.lower(), set())
        if len(rows) != 1:
            raise InputError(f"{name} is given twice, with different values" if rows else f"there is no {name} line")
        values, wanted = numbers(next(iter(rows)), name), int(np.prod(shape))
        if len(values) != wanted:
            raise InputError(
                f"{name} holds {len(values)} numbers and should hold {wanted}, with points as decimal marks"
            )
        if not np.isfinite(values).all():
            raise InputError(f"{name} holds a value that is not a finite number")
        return values.reshape(shape)

    def size(self, name: str) -> tuple[int, int] | None:
        """The width and height on one line, if it is there."""
        return image_size(*self.array(name, 2)) if name in self else None


def image_size(width: float, height: float) -> tuple[int, int]:
    if min(width, height) < 1:
        raise InputError(f"an image size of {width:g}×{height:g} is not possible")
    return round(width), round(height)
