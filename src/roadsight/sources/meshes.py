"""Mesh files, through trimesh."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from roadsight.errors import InputError
from roadsight.files import read_bytes

if TYPE_CHECKING:
    import trimesh

SUFFIXES = (".glb", ".obj", ".ply", ".stl", ".off")
_LARGEST_BYTES = 1 << 30


def read_scene(path: Path) -> list["trimesh.Trimesh"]:
    """The parts that have faces, each where the file places it."""
    import trimesh

    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: a mesh must be one of {', '.join(SUFFIXES)}")
    content = io.BytesIO(read_bytes(path, _LARGEST_BYTES))
    try:
        scene = trimesh.load_scene(content, suffix[1:], trimesh.resolvers.FilePathResolver(path))
        parts = [part for part in scene.dump() if len(getattr(part, "faces", ()))]
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the mesh is broken ({error})") from None
    if not parts:
        raise InputError(f"{path}: there are no triangles in this file")
    return parts
