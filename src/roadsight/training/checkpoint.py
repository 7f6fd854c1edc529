"""The state of a run, as one safetensors file, which cannot hold code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from roadsight.errors import InputError
from roadsight.files import write_bytes

SUFFIX = ".safetensors"
_FORMAT_VERSION = 1
_KEY = "roadsight_checkpoint"


@dataclass
class Checkpoint:
    settings: dict[str, Any]  # all that decides the result, with the preset under "preset"
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    # "model" is the whole model with its averaged weights, "network" the part in training, and the rest are optimisers.
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        flat = {f"{part}/{name}": x.contiguous().clone() for part, xs in self.tensors.items() for name, x in xs.items()}
        notes = {name: value for name, value in vars(self).items() if name != "tensors"}
        write_bytes(path, save(flat, {_KEY: json.dumps({"format": _FORMAT_VERSION} | notes)}))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safe_open(path, "pt") as file:
                notes = json.loads(file.metadata()[_KEY])
                version, checkpoint = notes.pop("format"), cls(**notes)
                for key in file.offset_keys():
                    part, name = key.split("/", 1)
                    checkpoint.tensors.setdefault(part, {})[name] = file.get_tensor(key).clone()
        except SafetensorError, KeyError, TypeError, ValueError:
            raise InputError(f"{path}: this is not a checkpoint that `roadsight train` wrote") from None
        if version != _FORMAT_VERSION:
            raise InputError(f"{path}: checkpoint format {version} needs a newer Roadsight")
        return checkpoint
