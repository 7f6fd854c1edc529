"""Calibrations that are trees of named values: YAML, and OpenCV's XML."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from roadsight.errors import InputError
from roadsight.rig.formats.parts import image_size, shaped
from roadsight.rig.formats.text import numbers
from roadsight.yaml_text import parse_yaml

_MOST_VALUES = 16  # in one list, so that aliases cannot multiply


class Tree:
    """Names are matched whatever their case, and each lookup takes the first of several names that is there."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {str(name).lower(): value for name, value in values.items()}

    @classmethod
    def parse(cls, text: str) -> Tree:
        """Values stay text, since YAML's own rules would not take `1e-3` for a number. Tags are not acted on."""
        try:
            if text.lstrip().startswith("<"):
                values = {node.tag: node.findtext("data") or node.text for node in ElementTree.fromstring(text.strip())}
            else:
                values = parse_yaml(re.sub(r"(?m)^\s*%YAML.*", "", text).expandtabs(4))
        except (ElementTree.ParseError, yaml.YAMLError) as error:
            raise InputError(
                f"this is no calibration that Roadsight knows ({' '.join(str(error).split())[:160]})"
            ) from None
        return cls(values if isinstance(values, dict) else {})

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.values

    def has(self, names: str) -> bool:
        return any(name in self for name in names.split())

    def branch(self, name: str) -> Tree:
        if not isinstance(value := self._get(name), dict):
            raise InputError(f"{name} should hold named values")
        return Tree(value)

    def word(self, name: str, default: str = "") -> str:
        value = self.values.get(name.lower(), default)
        return value.strip() if isinstance(value, str) else default

    def array(self, names: str, *shape: int) -> np.ndarray:
        """A number, a list, a list of rows, or OpenCV's `data`."""
        value, name = self._get(names), names.split()[0]
        value = value.get("data") if isinstance(value, dict) else value
        for _ in range(2):
            if isinstance(value, list) and len(value) <= _MOST_VALUES:
                value = [_joined(item) for item in value] if any(isinstance(x, list) for x in value) else _joined(value)
        if not isinstance(value, str):
            raise InputError(f"{name} should be at most {_MOST_VALUES} numbers, with points as decimal marks")
        return shaped(numbers(value, name), name, shape)

    def size(self) -> tuple[int, int] | None:
        if self.has(pair := "size resolution image_size imageSize"):
            return image_size(*self.array(pair, 2))
        if self.has("image_width width"):
            return image_size(self.array("image_width width").item(), self.array("image_height height").item())
        return None

    def _get(self, names: str) -> Any:
        if not self.has(names):
            raise InputError(f"{names.split()[0]} is missing")
        return next(self.values[name] for name in names.lower().split() if name in self.values)


def _joined(items: object) -> object:
    plain = isinstance(items, list) and len(items) <= _MOST_VALUES and all(isinstance(item, str) for item in items)
    return " ".join(items) if plain else items  # type: ignore[arg-type]
