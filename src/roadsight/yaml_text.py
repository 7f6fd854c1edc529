"""Users' YAML, read within limits."""

from typing import Any

import yaml

from roadsight.errors import InputError

_MOST_NESTING = 12


def parse_yaml(text: str, aliases: bool = True) -> Any:
    """Every value stays text, and tags are not acted on."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MOST_NESTING:
            raise InputError(f"the file is nested more than {_MOST_NESTING} deep")
        if isinstance(event, yaml.AliasEvent) and not aliases:
            raise InputError(f"*{event.anchor} is a YAML alias. Write its value out, or put a pattern in quotes")
    return yaml.load(text, _Loader)


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            names = [key.value for key, _ in node.value]
            again = next(key for index, (key, _) in enumerate(node.value) if key.value in names[:index])
            raise InputError(f"line {again.start_mark.line + 1}: {again.value} is given twice")
        return mapping
