"""Pictures of a mesh, from one camera or from a rig."""

from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.geometry import Camera, Road
from roadsight.geometry.boxes import yaw_rotation
from roadsight.rig import Rig
from roadsight.synthetic.mesh import Mesh, tilt
from roadsight.synthetic.raster import rasterise
from roadsight.synthetic.shading import shade

_SUN_DISTANCE_M = 2000.0
NO_SKY = -10.0


@dataclass(frozen=True)
class Light:
    azimuth: float = -2.3  # of the sun, from +z towards +x
    elevation: float = 0.85
    sun: float = 0.6
    ambient: float = 0.62
    cloud: float = 0.2  # 0 to 1, or NO_SKY to leave the background clear

    @classmethod
    def random(cls, rng: np.random.Generator) -> Light:
        sun = rng.uniform(0.1, 0.9)
        return cls(
            rng.uniform(-np.pi, np.pi),
            rng.uniform(0.5, 1.2),
            sun,
            rng.uniform(0.8, 1.1) - 0.6 * sun,
            rng.uniform(0, 1.4),
        )


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a camera stands in the world."""

    rotation: np.ndarray  # world from camera
    position: np.ndarray

    @classmethod
    def above_ground(cls, height: float, pitch: float = 0.0, roll: float = 0.0, x: float = 0.0) -> Pose:
        """Looking along +z, and down by `pitch`."""
        return cls(tilt(pitch, roll), np.array([x, -height, 0.0]))

    @property
    def road(self) -> Road:
        """The ground, as this camera has it."""
        return Road(tuple(self.rotation[1]), -self.position[1])

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.position).reshape(-1, 3) @ self.rotation).reshape(points.shape)

    def right_of(self, baseline_m: float) -> Pose:
        return Pose(self.rotation, self.position + baseline_m * self.rotation[:, 0])


@dataclass(frozen=True, eq=False)
class RenderedPair:
    left: np.ndarray  # RGB uint8
    right: np.ndarray
    depth: np.ndarray  # exact at the left view's pixel centres, and infinite in the sky
    faces: np.ndarray  # the triangle that each of those pixels shows, or -1


class Stage:
    """A mesh under a light. Shadows fall within `radius_m` of `focus`."""

    def __init__(self, mesh: Mesh, light: Light, focus: tuple[float, ...] = (0, 0, 30), radius_m: float = 36) -> None:
        self.mesh, self.light = mesh, light
        rotation = yaw_rotation(light.azimuth + np.pi) @ tilt(light.elevation)
        sun = Pose(rotation, np.array(focus) - _SUN_DISTANCE_M * rotation[:, 2])
        side = int(min(1400, 100 * radius_m))
        focal = side * _SUN_DISTANCE_M / (2 * radius_m)
        camera = Camera(focal, focal, side / 2, side / 2)
        self._to_sun = tuple(-rotation[:, 2])
        self._shadows = rasterise(sun.to_camera(mesh.corners), camera, (side, side))[1]
        self._sun_from_world = camera.matrix @ np.column_stack([rotation.T, -rotation.T @ sun.position])

    def view(self, camera: Camera, size: tuple[int, int], pose: Pose) -> np.ndarray:
        """Premultiplied float RGBA from 0 to 1, with smooth edges. The sky has colour and no alpha."""
        fine = camera.scaled(2, 2)
        faces, depth = rasterise(pose.to_camera(self.mesh.corners), fine, (2 * size[0], 2 * size[1]))
        world_from_pixel = np.column_stack([pose.rotation @ np.linalg.inv(fine.matrix), pose.position])
        mesh = (np.array(self.mesh.corners), np.array(self.mesh.normals), np.array(self.mesh.materials))
        light = (self._to_sun, float(self.light.sun), float(self.light.ambient), float(self.light.cloud))
        return shade(faces, depth, world_from_pixel, mesh, light, self._sun_from_world, self._shadows)

    def pair(self, rig: Rig, pose: Pose, rng: np.random.Generator, noise: float = 1.0) -> RenderedPair:
        """Both views of a rig that has a size, with `noise` grey levels of sensor noise."""
        assert rig.size is not None
        views = []
        for camera, eye in (
            (rig.camera, pose),
            (rig.camera.cropped(-rig.disparity_offset_px, 0), pose.right_of(rig.baseline_m)),
        ):
            colour = cv2.GaussianBlur(self.view(camera, rig.size, eye), (3, 3), 0.45)[..., :3]
            grain = noise * rng.standard_normal((*colour.shape[:2], 1), np.float32)
            views.append(np.clip(255 * colour + grain + 0.5, 0, 255).astype(np.uint8))
        faces, depth = rasterise(pose.to_camera(self.mesh.corners), rig.camera, rig.size)
        return RenderedPair(views[0], views[1], depth, faces)
