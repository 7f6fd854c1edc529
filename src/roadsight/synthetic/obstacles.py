"""Things of no known class: procedural shapes, and meshes from files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry.boxes import UNKNOWN
from roadsight.sources.meshes import SUFFIXES, read_scene
from roadsight.synthetic.mesh import Material, Mesh, blob, block, extrusion, lathe, tilt

_GREY = (128, 128, 128, 255)
_DEBRIS_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Props:
    """What to put on the road. Unknowns are varied widely; things with a `label` keep their shape and colours."""

    library: Sequence[Mesh] = ()
    label: str = UNKNOWN
    height_m: float | None = None  # by default, a labelled mesh is taken to be in metres
    low: bool = False  # unknowns of 13 to 40 cm only

    def __post_init__(self) -> None:
        if self.label.split() != [self.label]:
            raise InputError(f"a class name is one word, such as traffic_cone, not {self.label!r}")
        if self.label == UNKNOWN:
            return
        if not self.library:
            raise InputError(f"give the meshes that show what a {self.label} is, with --meshes")
        if not all(0.05 < (self.height_m or mesh.size[2]) < 6 for mesh in self.library):
            raise InputError("a mesh would be under 5 cm or over 6 m tall. Give its true height with --height")

    def draw(self, rng: np.random.Generator) -> Mesh:
        if self.label == UNKNOWN and not (self.library and self.height_m):
            if not self.low and rng.random() < _DEBRIS_SHARE:
                return debris(rng, self.library)
            return obstacle(rng, self.library, rng.uniform(0.13, 0.4) if self.low else None)
        mesh = self.library[int(rng.integers(len(self.library)))]
        mesh = mesh.moved((0, 0, 0), np.pi / 2) if mesh.size[1] > 1.05 * mesh.size[0] else mesh
        return mesh.stretched((self.height_m or mesh.size[2]) / mesh.size[2] * rng.uniform(0.9, 1.1)).grounded()


def load_meshes(place: Path | None) -> list[Mesh]:
    """The model in a file, or those in a folder."""
    if place is None:
        return []
    paths = (
        [path for path in sorted(place.glob("[!.]*")) if path.suffix.lower() in SUFFIXES] if place.is_dir() else [place]
    )
    if not paths:
        raise InputError(f"{place}: there are no {', '.join(SUFFIXES)} files here")
    return [load_mesh(path) for path in paths]


def load_mesh(path: Path) -> Mesh:
    """A model whose y axis is up, with its textures reduced to a colour a face."""
    parts = []
    for part in read_scene(path):
        visual = part.visual
        colours = visual.material.to_color(visual.uv) if visual.kind == "texture" else visual.vertex_colors
        colours = np.broadcast_to(_GREY if colours is None else colours, (len(part.vertices), 4))
        colours = colours[part.faces, :3].mean(1) / 255
        materials = np.tile(Material(0, 0, 0), (len(colours), 1))
        materials[:, :3] = colours
        parts.append(Mesh.of(part.triangles * (1, -1, -1), materials))
    return Mesh.join(parts).grounded()


def obstacle(rng: np.random.Generator, library: Sequence[Mesh] = (), height: float | None = None) -> Mesh:
    """A random obstacle on the origin, by default from 15 cm to 2 m tall. Half come from `library`, if it has any."""
    height = height or np.exp(rng.triangular(np.log(0.15), np.log(0.95), np.log(1.9)))
    if library and rng.random() < 0.5:
        mesh = library[int(rng.integers(len(library)))]
        mesh = _repainted(mesh.stretched(np.exp(rng.normal(0, 0.15, 3))), rng)
        mesh = mesh.moved((0, 0, 0), np.pi / 2) if mesh.size[1] > mesh.size[0] else mesh  # length is the longer side
        return mesh.stretched(min(height / mesh.size[2], rng.uniform(1.5, 2.6) / mesh.size.max())).grounded()
    mesh = _shape(rng).grounded()
    length = np.clip(height * np.exp(rng.normal(0.1, 0.5)), 0.25, 3.0)
    width = np.clip(length * (1.0 if rng.random() < 0.4 else rng.uniform(0.3, 1.0)), 0.2, 1.5)
    return mesh.stretched((np.array([length, width, height]) / mesh.size)[[0, 2, 1]])


def debris(rng: np.random.Generator, library: Sequence[Mesh] = ()) -> Mesh:
    """An obstacle that has fallen over, or is long for its height, as lost loads are."""
    mesh = obstacle(rng, library)
    if rng.random() < 0.5:
        mesh = mesh.rotated(tilt(0, np.pi / 2))
    mesh = mesh.moved((0, 0, 0), np.pi / 2) if mesh.size[1] > mesh.size[0] else mesh
    if rng.random() < 0.7:
        size = np.array([rng.uniform(1, 3.5), rng.uniform(0.25, 1), rng.uniform(0.25, 1.2)])
        mesh = mesh.stretched((size / mesh.size)[[0, 2, 1]])
    return mesh.grounded()


def _random_material(rng: np.random.Generator) -> Material:
    red, green, blue = np.clip(rng.uniform(0.1, 0.8) + rng.choice([0.04, 0.25]) * rng.normal(size=3), 0.03, 0.95)
    return Material(
        red, green, blue, rng.uniform(0, 0.7) ** 2 + 0.02, rng.uniform(0.08, 0.6), float(rng.choice([0, 0, 0.25]))
    )


def _repainted(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    materials = np.tile(_random_material(rng), (len(mesh.materials), 1))
    materials[:, :3] += rng.random() * (mesh.materials[:, :3] - materials[:, :3])
    return replace(mesh, materials=materials)


def _shape(rng: np.random.Generator) -> Mesh:
    """A stack of one to three random solids, now and then on legs."""
    parts, level, material = [], 0.0, _random_material(rng)
    if rng.random() < 0.25:
        level, thick = rng.uniform(0.3, 1.2), rng.uniform(0.03, 0.12)
        feet = [(x, z) for x in (-0.38, 0.38) for z in (-0.35, 0.35)]
        parts += [block((x - thick, x + thick), (0, level + 0.3), (z - thick, z + thick), material) for x, z in feet]
    for tier in range(rng.choice([1, 1, 2, 3])):
        solid = _solid(material, rng).grounded()
        factors = rng.uniform(0.3, 1.05, 3) if tier else np.ones(3)
        parts.append(
            solid.stretched(factors / solid.size[[0, 2, 1]]).moved(
                (rng.uniform(-0.5, 0.5) * (1 - factors[0]), -level, 0)
            )
        )
        level += 0.9 * factors[1]
        material = _random_material(rng) if rng.random() < 0.5 else material
    return Mesh.join(parts)


def _solid(material: Material, rng: np.random.Generator) -> Mesh:
    kind = rng.random()
    if kind < 0.25:
        return block((0, 1), (0, 1), (0, 1), material)
    if kind < 0.45:
        return blob((1, 1, 1), material, rng.uniform(0, 0.3), rng)
    heights = np.linspace(0, 1, rng.integers(2, 6))
    radii = rng.uniform(0.5, 1, len(heights)) * (1 - rng.choice([0, rng.random()]) * heights)
    profile = list(zip(radii, heights, strict=True))
    if kind < 0.62:
        return extrusion(profile, material)
    solid = lathe(profile, material, int(rng.choice([4, 6, 14, 14]))).moved((0, 0, 0), np.pi / 4)
    return solid.rotated(tilt(0, np.pi / 2)) if rng.random() < 0.2 else solid
