"""Triangle meshes, and the primitives that everything rendered is built from. Up is -y, and the ground is y = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from roadsight.geometry.boxes import yaw_rotation


class Material(NamedTuple):
    """A surface. Its texture is solid noise, so every view of a point agrees, but for what `gloss` mirrors."""

    red: float
    green: float
    blue: float
    mottle: float = 0.2  # strength of the texture
    grain_m: float = 0.5  # size of its coarsest blotches
    gloss: float = 0.0
    joints_m: float = 0.0  # height of its bricks or slabs, if it has any
    opacity: float = 1.0  # at 0 it shows only the shadows that fall on it


@dataclass(frozen=True, eq=False)
class Mesh:
    corners: np.ndarray  # (F, 3, 3)
    normals: np.ndarray  # (F, 3, 3), at the corners, facing either way
    materials: np.ndarray  # (F, len(Material))

    @classmethod
    def of(cls, corners: np.ndarray, material: ArrayLike, normals: np.ndarray | None = None) -> Mesh:
        """Triangles with one material or one each. Without normals they are shaded flat."""
        if normals is None:
            flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            normals = np.repeat(flat[:, None], 3, axis=1)
        return cls(corners, normals, np.broadcast_to(material, (len(corners), len(Material._fields))))

    @classmethod
    def join(cls, parts: Sequence[Mesh]) -> Mesh:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        coordinates = self.corners.reshape(-1, 3).T.copy()  # NumPy reduces long rows far quicker than short ones
        return coordinates.min(1), coordinates.max(1)

    @property
    def size(self) -> np.ndarray:
        """Length (x), width (z) and height (y)."""
        low, high = self.bounds
        return (high - low)[[0, 2, 1]]

    def rotated(self, rotation: np.ndarray) -> Mesh:
        corners, normals = ((x.reshape(-1, 3) @ rotation.T).reshape(x.shape) for x in (self.corners, self.normals))
        return replace(self, corners=corners, normals=normals)

    def moved(self, offset: ArrayLike, yaw: float = 0.0) -> Mesh:
        """Turned about y, and then shifted."""
        turned = self.rotated(yaw_rotation(yaw)) if yaw else self
        return replace(turned, corners=turned.corners + offset)

    def stretched(self, factors: ArrayLike) -> Mesh:
        return replace(self, corners=self.corners * factors, normals=self.normals / factors)

    def grounded(self) -> Mesh:
        """Moved so that the middle of the base of its bounding box is the origin."""
        low, high = self.bounds
        return self.moved(-np.array([(low[0] + high[0]) / 2, high[1], (low[2] + high[2]) / 2]))


def sheet(points: np.ndarray, material: ArrayLike, smooth: bool = True) -> Mesh:
    """The surface through a grid of points (A, B, 3). Materials may be given a quad, as (A - 1, B - 1, ...)."""

    def triangles(grid: np.ndarray) -> np.ndarray:
        a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
        return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)

    materials = np.asarray(material)
    if materials.ndim > 1:
        materials = np.repeat(materials.reshape(-1, materials.shape[-1]), 2, axis=0)
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    return Mesh.of(triangles(points), materials, triangles(normals) if smooth else None)


_CUBE = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)[
    [
        triangle
        for a, b, c, d in ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))
        for triangle in ((a, b, c), (a, c, d))
    ]
]
_CUBE_NORMALS = Mesh.of(_CUBE, Material(0, 0, 0)).normals


def block(x: tuple[float, float], up: tuple[float, float], z: tuple[float, float], material: Material) -> Mesh:
    """A cuboid between these limits. `up` is in heights above the ground."""
    start, end = np.array([x[0], -up[0], z[0]]), np.array([x[1], -up[1], z[1]])
    return Mesh.of(start + _CUBE * (end - start), material, _CUBE_NORMALS)


def lathe(profile: Sequence[tuple[float, float]], material: Material, sides: int = 14) -> Mesh:
    """(radius, height) pairs, turned about the vertical and closed at both ends."""
    radius, height = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])]).T[..., None]
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    points = np.stack(np.broadcast_arrays(radius * np.cos(angle), -height, radius * np.sin(angle)), axis=2)
    return sheet(points, material, smooth=sides > 8)


def rod(
    start: ArrayLike, end: ArrayLike, radii: Sequence[float] | np.ndarray, material: Material, flat: float = 1.0
) -> Mesh:
    """A limb or a tube with rounded ends, and `radii` at even steps along it. It is `flat` times as deep as wide."""
    along = np.subtract(end, start)
    length = float(np.linalg.norm(along))
    steps = zip(radii, np.linspace(0, length, len(radii)), strict=True)
    profile = [(radii[0] / 2, -radii[0] / 2), *steps, (radii[-1] / 2, length + radii[-1] / 2)]
    deep = np.cross(along, (0, 1e-6, 1))
    deep /= np.linalg.norm(deep)
    axes = np.column_stack([deep, -along / length, np.cross(along / length, deep)])
    return lathe(profile, material, 10).stretched((flat, 1, 1)).rotated(axes).moved(start)


def extrusion(profile: Sequence[tuple[float, float]], material: Material) -> Mesh:
    """(half width, height) pairs, drawn out along x from -1 to 1 and closed all round."""
    half, height = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])]).T[..., None]
    along, across = np.array([(1, 1, -1, -1, 1), (-1, 1, 1, -1, -1)])
    return sheet(np.stack(np.broadcast_arrays(along, -height, half * across), axis=2), material, smooth=False)


def blob(radii: ArrayLike, material: Material, roughness: float, rng: np.random.Generator, rings: int = 7) -> Mesh:
    """A lumpy ellipsoid about the origin."""
    polar, angle = np.meshgrid(np.linspace(0, np.pi, rings), np.linspace(0, 2 * np.pi, 2 * rings), indexing="ij")
    lumps = 1 + roughness * rng.uniform(-1, 1, polar.shape) * np.sin(polar)
    lumps[:, -1] = lumps[:, 0]
    unit = np.stack([np.sin(polar) * np.cos(angle), np.cos(polar), np.sin(polar) * np.sin(angle)], axis=2)
    return sheet(unit * lumps[..., None] * radii, material)


def tilt(pitch: float, roll: float = 0.0) -> np.ndarray:
    """A rotation that tips +z down by `pitch`, after rolling about z."""
    cos, sin = np.cos([pitch, roll]), np.sin([pitch, roll])
    about_x = np.array([[1, 0, 0], [0, cos[0], sin[0]], [0, -sin[0], cos[0]]])
    return about_x @ np.array([[cos[1], -sin[1], 0], [sin[1], cos[1], 0], [0, 0, 1]])
