"""Settings files in YAML, checked against a type, with mistakes named by key and line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.yaml_text import parse_yaml

_LARGEST_BYTES = 1 << 18


class SettingsFile:
    """`values` holds text, lists and mappings. Numbers are left to the type, since YAML would not take 2e-4 for one."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path, _LARGEST_BYTES).expandtabs(4)
        with about(path):
            try:
                values = parse_yaml(self._text, aliases=False)
            except yaml.YAMLError as error:
                raise InputError(" ".join(str(error).replace('in "<unicode string>",', "at").split())[:240]) from None
            if not isinstance(values, dict):
                raise InputError("the file should hold lines such as `name: value`")
        self.values: dict[str, Any] = values

    def as_type[T](self, kind: type[T], values: dict[str, Any] | None = None) -> T:
        try:
            return TypeAdapter(kind).validate_python(self.values if values is None else values)
        except ValidationError as error:
            strange = [e for e in error.errors() if e["type"] in ("extra_forbidden", "unexpected_keyword_argument")]
            first = (strange or error.errors())[0]  # a misspelt key also leaves the right one missing
            cause = "there is no such setting" if strange else first["msg"].removeprefix("Value error, ")
            raise self.mistake(first["loc"], cause[0].lower() + cause[1:]) from None

    def mistake(self, keys: tuple[str | int, ...], cause: str) -> InputError:
        node, line = yaml.compose(self._text, yaml.BaseLoader), 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                entries = {name.value: (name, value) for name, value in node.value}
            else:
                items = node.value if isinstance(node, yaml.SequenceNode) else ()
                entries = {index: (item, item) for index, item in enumerate(items)}
            if key not in entries:
                break
            line, node = entries[key][0].start_mark.line, entries[key][1]
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        return InputError(f"{self.path}: {f'line {line + 1}, {name}: ' if name else ''}{cause}")
