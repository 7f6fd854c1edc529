"""Calibration text made of named rows of numbers."""

import re

import numpy as np

from roadsight.errors import InputError
from roadsight.rig.formats.parts import image_size, shaped


def numbers(text: str, name: str) -> np.ndarray:
    """The numbers in `text`, which spaces, commas, semicolons and brackets may set apart."""
    words = re.findall(r"[^\s,;\[\]]+", text)
    try:
        return np.array(words, float)
    except ValueError as error:
        raise InputError(f"{name} should hold only numbers ({error})") from None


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
        return shaped(numbers(next(iter(rows)), name), name, shape)

    def size(self, name: str) -> tuple[int, int] | None:
        """The width and height on one line, if it is there."""
        return image_size(*self.array(name, 2)) if name in self else None
