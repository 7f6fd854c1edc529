"""Whole streets, rendered with exact depth and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadsight.geometry import Box, Boxes, Camera, Road
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.rig import Rig
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.obstacles import obstacle
from roadsight.synthetic.raster import rasterise
from roadsight.synthetic.render import Light, Pose, Stage
from roadsight.synthetic.scenery import scenery
from roadsight.synthetic.vehicles import vehicle

_LEAST_VISIBLE = 0.25
AWAY, ONCOMING = -np.pi / 2, np.pi / 2


@dataclass(frozen=True, eq=False)
class Actor:
    """A labelled mesh, standing on the ground at (`x`, `z`)."""

    label: str
    shape: Mesh  # standing on the origin
    x: float
    z: float
    yaw: float

    @cached_property
    def mesh(self) -> Mesh:
        return self.shape.moved((self.x, 0, self.z), self.yaw)

    def box(self, camera: Camera, size: tuple[int, int], pose: Pose) -> Box:
        """Its true box in a camera that looks along the world's z. The 2D box is cut to the image."""
        corners = pose.to_camera(self.mesh.corners.reshape(-1, 3))
        corners[:, 2] = np.maximum(corners[:, 2], 0.1)
        pixels = np.clip(camera.project(corners), 0, np.subtract(size, 1))
        center = pose.to_camera(np.array([self.x, -self.shape.size[2] / 2, self.z]))
        return Box(
            self.label, 1.0, 0.0, tuple(center), tuple(self.shape.size), self.yaw, (*pixels.min(0), *pixels.max(0))
        )

    def touches(self, other: Actor) -> bool:
        (low, high), (other_low, other_high) = self.mesh.bounds, other.mesh.bounds
        return bool(np.all((low < other_high + 0.2) & (other_low < high + 0.2)))


@dataclass(frozen=True, eq=False)
class StreetView:
    """A rendered pair and its truth. Actors that are mostly hidden are labelled `dontcare`."""

    left: np.ndarray
    right: np.ndarray
    depth: np.ndarray
    boxes: Boxes
    road: Road


@dataclass(frozen=True, eq=False)
class Street:
    scenery: Mesh
    actors: Sequence[Actor] = ()
    light: Light = Light()

    @classmethod
    def random(cls, rng: np.random.Generator, library: Sequence[Mesh] = ()) -> Street:
        """Parked cars, traffic and a few obstacles. The right lane's middle is x = 1.7, and is free near z = 0."""
        half_width = rng.uniform(4.5, 7)
        wanted: list[tuple[float, float, float]] = []
        for x in (1 - half_width, half_width - 1):
            for z in np.cumsum(rng.uniform(5, 9, 8)) if rng.random() < 0.7 else ():
                yaw = rng.choice([AWAY, ONCOMING]) + rng.normal(0, 0.04)
                wanted += [(x + rng.normal(0, 0.12), z - 2, yaw)] * int(rng.random() < 0.65)
        for _ in range(rng.integers(1, 4)):
            x = float(rng.choice([-1.7, 1.7]))
            turned = rng.normal(0, 0.05) if rng.random() < 0.7 else rng.uniform(-3, 3)
            wanted.append((x + rng.normal(0, 0.3), rng.uniform(9, 55), (AWAY if x > 0 else ONCOMING) + turned))
        labels = rng.choice(["car", "van", "truck"], len(wanted), p=[0.85, 0.12, 0.03])
        candidates = [Actor(label, vehicle(label, rng), *spot) for label, spot in zip(labels, wanted, strict=True)]
        for _ in range(rng.integers(1, 5)):
            x, ahead = rng.uniform(0.8 - half_width, half_width - 0.8), rng.uniform(6, 32)
            candidates.append(Actor(UNKNOWN, obstacle(rng, library), x, ahead, rng.uniform(-np.pi, np.pi)))
        actors: list[Actor] = []
        for candidate in candidates:
            if not any(candidate.touches(actor) for actor in actors):
                actors.append(candidate)
        return cls(scenery(half_width, rng, rural=rng.random() < 0.3), actors, Light.random(rng))

    def render(self, rig: Rig, pose: Pose, rng: np.random.Generator, noise: float = 1.0) -> StreetView:
        assert rig.size is not None
        meshes = [actor.mesh for actor in self.actors]
        pair = Stage(Mesh.join([*meshes, self.scenery]), self.light).pair(rig, pose, rng, noise)
        ends = np.cumsum([len(mesh.corners) for mesh in meshes], dtype=int)
        shown = np.bincount(np.searchsorted(ends, pair.faces[pair.faces >= 0], "right"), minlength=len(meshes))
        boxes, hidden = [], []
        for actor, mesh, pixels in zip(self.actors, meshes, shown, strict=False):
            if pixels:
                alone = np.count_nonzero(rasterise(pose.to_camera(mesh.corners), rig.camera, rig.size)[0] >= 0)
                boxes.append(actor.box(rig.camera, rig.size, pose))
                hidden.append(pixels < _LEAST_VISIBLE * alone)
        truth = Boxes.of(boxes)
        truth = truth.relabelled(np.where(hidden, DONT_CARE, truth.label))
        return StreetView(pair.left, pair.right, pair.depth, truth, pose.road)
