"""Meshes and clouds that users bring."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from roadsight.errors import InputError
from roadsight.files import read_bytes

if TYPE_CHECKING:
    import trimesh

SUFFIXES = (".glb", ".obj", ".ply", ".stl", ".off")
_LARGEST_BYTES = 1 << 30


def read_scene(path: Path) -> list[trimesh.Trimesh]:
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


def read_points(path: Path) -> np.ndarray:
    """The finite points (N, 3) of a cloud."""
    import laspy
    import trimesh

    if (suffix := path.suffix.lower()) not in (".ply", ".xyz", ".las", ".laz"):
        raise InputError(f"{path}: a cloud must be a .ply, .xyz, .las or .laz file")
    content = io.BytesIO(read_bytes(path, _LARGEST_BYTES))
    try:
        points = laspy.read(content).xyz if suffix.startswith(".la") else trimesh.load(content, suffix[1:]).vertices  # type: ignore[attr-defined]
    except AttributeError, IndexError, KeyError, TypeError, ValueError, laspy.LaspyException:
        points = np.zeros((0, 3))
    if not len(points := np.asarray(points, float)[np.isfinite(points).all(1)]):
        raise InputError(f"{path}: the cloud is broken or empty")
    return points
