"""objects.jsonl: a line a frame."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, BinaryIO

import numpy as np

from roadsight.outputs import Write
from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame


def objects_line(frame: StereoFrame, scene: Scene) -> bytes:
    objects = [
        {
            key: value if key == "label" else _rounded(value, 1 if key == "box2d" else 3)
            for key, value in asdict(box).items()
        }
        for box in scene.objects
    ]
    if tracks := scene.tracks:
        for box, track, velocity, seconds in zip(
            objects, tracks.id, tracks.velocity, tracks.time_to_collision, strict=True
        ):
            box.update(track=int(track), velocity=_rounded(velocity, 2), time_to_collision=_rounded(seconds, 2))
    record: dict[str, Any] = {"frame": frame.name} | ({} if frame.time is None else {"time": frame.time})
    record |= {"status": scene.status, "clear_ahead": round(scene.clear_ahead, 2), "objects": objects}
    return json.dumps(record, allow_nan=False).encode() + b"\n"


@contextmanager
def objects_writer(file: BinaryIO) -> Iterator[Write]:
    yield lambda frame, scene: file.write(objects_line(frame, scene))


def _rounded(values: Any, decimals: int) -> Any:
    """Plain numbers, or None for what is not known."""
    return np.round(values, decimals).tolist() if np.isfinite(values).all() else None
