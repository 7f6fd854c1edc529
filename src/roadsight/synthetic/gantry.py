"""A rendered roadside site: camera pairs on a gantry at z = 0, over a road that runs along z."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import yaml

from roadsight.files import write_bytes
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens, LensModel
from roadsight.rig import Rig
from roadsight.rig.optics import Optics
from roadsight.sources.images import encode_image
from roadsight.synthetic.mesh import Material, Mesh, block, sheet, tilt
from roadsight.synthetic.render import NO_SKY, Light, Pose, Stage
from roadsight.synthetic.traffic import LANE_M, Passage

_STEEPEST = 2.2  # of the rays that are rendered, as a slope from the camera's axis
_LAYER_FOCAL_PX = 270.0
_IN_VIEW_M = 9.0


@dataclass(frozen=True)
class Mount:
    """How each pair is built and hung."""

    baseline_m: float = 3.6
    height_m: float = 6.0
    lens: LensModel = "fisheye"
    size: tuple[int, int] = (1024, 768)
    toe_in: float = 0.3  # of each camera
    tilt: float = 0.0  # from straight down, along the road
    error: float = 0.0005  # in the calibration file: of each angle, and as a share of the focal length

    @cached_property
    def optics(self) -> Lens:
        focal = self.size[0] * (0.47 if self.lens == "fisheye" else 0.4)
        distortion = (-0.02, 0.004, 0, 0) if self.lens == "fisheye" else (-0.06, 0.008, 0, 0, 0)
        return Lens(self.lens, Camera(focal, focal, (self.size[0] - 1) / 2, (self.size[1] - 1) / 2), distortion)

    def poses(self, x: float) -> list[Pose]:
        turns = [cv2.Rodrigues(np.array([0, -side * self.toe_in, 0.0]))[0] for side in (-1, 1)]
        places = [np.array([x + side * self.baseline_m / 2, -self.height_m, 0]) for side in (-1, 1)]
        return [Pose(tilt(np.pi / 2 - self.tilt) @ turn, place) for turn, place in zip(turns, places, strict=True)]

    def calibration(self, rng: np.random.Generator) -> Rig:
        left, right = self.poses(0)
        rotation = cv2.Rodrigues(rng.normal(0, self.error, 3))[0] @ right.rotation.T @ left.rotation
        camera = self.optics.camera
        lenses = [
            replace(self.optics, camera=replace(camera, fx=f, fy=f)) for f in camera.fx * rng.normal(1, self.error, 2)
        ]
        return Rig.of(Optics.of(lenses[0], lenses[1], rotation, right.to_camera(left.position)), self.size)


@dataclass(frozen=True, eq=False)
class Gantry:
    """One pair over each lane. The first lane's middle is x = 0."""

    traffic: Sequence[Passage] = ()
    lanes: int = 1
    mount: Mount = Mount()
    night: bool = False
    seed: int = 0
    fps: float = 25.0

    @cached_property
    def road(self) -> Mesh:
        """Asphalt with a camber, ruts and lane markings."""
        rng = np.random.default_rng([self.seed, 1])
        grey = rng.uniform(0.3, 0.45)
        x, z = np.meshgrid(
            np.r_[-40, np.arange(-6, 6 + LANE_M * self.lanes, 0.125), 40], np.r_[-40, np.arange(-9, 9, 1.5), 40]
        )
        surface = sheet(np.stack([x, -self.level(x, z), z], 2), Material(grey, grey, grey, rng.uniform(0.09, 0.2), 1.0))
        paint, marks = Material(0.85, 0.85, 0.82, 0.14, 0.3), []
        for line in LANE_M * (np.arange(self.lanes + 1) - 0.5):
            for start in np.arange(-21, 21, 1.5)[
                np.arange(28) % (4 if 0 < line < LANE_M * (self.lanes - 1) else 1) < 2
            ]:
                x, z = np.meshgrid((line - 0.07, line + 0.07), (start, start + 1.5))
                marks.append(sheet(np.stack([x, -self.level(x, z) - 0.001, z], 2), paint, smooth=False))
        return Mesh.join([surface, *marks])

    @staticmethod
    def level(x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The road's height."""
        x, z = np.clip(x, -6, 12), np.clip(z, -9, 9)
        ruts = np.exp(-(((np.abs((x + LANE_M / 2) % LANE_M - LANE_M / 2) - 0.85) / 0.3) ** 2))
        return -0.002 * (x - 1) ** 2 - 0.012 * ruts + 0.006 * np.sin(z * np.pi / 4.5)

    @cached_property
    def light(self) -> Light:
        if self.night:  # lamps on the gantry
            return Light(0.5, 1.35, 0.13, 0.12, 0.0)
        return Light.random(np.random.default_rng([self.seed, 2]))

    @property
    def frames(self) -> int:
        """How many it takes for all the traffic to pass."""
        return int(self.fps * max(passage.time_at(passage.mesh.size[1] / 2 + 8) for passage in self.traffic))

    def pairs(self, lane: int, times: Sequence[float]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Grey images from the pair over a lane, with sensor noise and unequal exposure."""
        rng = np.random.default_rng([self.seed, 3, lane])
        eyes = [_Eye(self, pose) for pose in self.mount.poses(lane * LANE_M)]
        gains = (400 if self.night else 255) * np.array([0.95, rng.choice([0.75, 1.1])])
        stages: dict[Passage, Stage] = {}
        for time in times:
            near = [p for p in self.traffic if abs(p.z_at(time)) < _IN_VIEW_M + p.mesh.size[1] / 2]
            stages = {passage: stages.get(passage) or self._stage(passage) for passage in near}
            left, right = (gain * eye.view(stages, time) for gain, eye in zip(gains, eyes, strict=True))
            noise = (4.0 if self.night else 1.5) * rng.standard_normal((2, *left.shape), np.float32)
            left, right = np.clip(np.array([left, right]) + noise + 0.5, 0, 255).astype(np.uint8)
            yield left, right

    def write(self, folder: Path, frames: int, suffix: str = ".png") -> Path:
        """The recordings and their site file, whose path is returned."""
        listed = []
        for lane in range(self.lanes):
            name = f"lane{lane + 1}"
            self.mount.calibration(np.random.default_rng([self.seed, 4, lane])).save(folder / name / "rig.yaml")
            for index, pair in enumerate(self.pairs(lane, list(np.arange(frames) / self.fps))):
                for side, image in zip(("left", "right"), pair, strict=True):
                    write_bytes(folder / name / side / f"{index:06d}{suffix}", encode_image(image, suffix))
            listed.append({"calib": f"{name}/rig.yaml", "left": f"{name}/left", "right": f"{name}/right"})
        write_bytes(folder / "site.yaml", yaml.safe_dump({"fps": self.fps, "pairs": listed}).encode())
        return folder / "site.yaml"

    def _stage(self, passage: Passage) -> Stage:
        """In the vehicle's own frame, so that its texture moves with it, on a sheet that catches its shadow."""
        low, high = passage.mesh.bounds
        cast = (
            low[1] / np.tan(self.light.elevation) * np.array([np.sin(self.light.azimuth), np.cos(self.light.azimuth)])
        )
        (x0, z0), (x1, z1) = low[::2] + np.minimum(cast, 0) - 0.1, high[::2] + np.maximum(cast, 0) + 0.1
        catcher = block((x0, x1), (-0.02, -0.01), (z0, z1), Material(0, 0, 0, 0, opacity=0))
        light = replace(self.light, cloud=NO_SKY)
        return Stage(Mesh.join([passage.mesh, catcher]), light, (0, 0, 0), (z1 - z0) / 2 + 4)


class _Eye:
    """One camera. The road is rendered once, and each vehicle as a layer over it."""

    def __init__(self, site: Gantry, pose: Pose) -> None:
        self._site, self._pose, (width, height) = site, pose, site.mount.size
        coarse = np.indices((height // 8 + 2, width // 8 + 2), float)[::-1].transpose(1, 2, 0) * 8 - 4.5
        rays = site.mount.optics.rays(coarse.reshape(-1, 2)).reshape(*coarse.shape[:2], 3)
        fine = cv2.resize(rays, None, fx=8, fy=8)[8 : 8 + height, 8 : 8 + width]
        self._slopes = np.clip(fine[..., :2] / fine[..., 2:].clip(1e-3), -_STEEPEST, _STEEPEST).astype(np.float32)
        self._reach = np.abs(self._slopes).max((0, 1))
        camera, size = self._flat(site.mount.optics.camera.fx)
        flat = Stage(site.road, site.light, (0, 0, 0), 1).view(camera, size, pose)
        flat = flat[..., 1] * flat[..., 3]
        self._road = cv2.remap(flat, self._slopes * camera.fx + self._reach * camera.fx, None, cv2.INTER_LINEAR)
        world = rays @ pose.rotation.T
        self._ground = (pose.position[::2] - pose.position[1] * world[..., ::2] / world[..., 1:2].clip(0.05))[
            1:-1, 1:-1
        ]

    def view(self, stages: dict[Passage, Stage], time: float) -> np.ndarray:
        camera, size = self._flat(min(_LAYER_FOCAL_PX, self._site.mount.optics.camera.fx))
        layers = np.zeros((*size[::-1], 2), np.float32)  # the vehicles' brightness, and how much of the road they hide
        glow = np.ones(self._ground.shape[:2], np.float32)
        places = {p: np.array([p.x, -self._site.level(np.array(p.x), np.array(0)), p.z_at(time)]) for p in stages}
        for passage in sorted(stages, key=lambda p: -np.abs(places[p] - self._pose.position) @ (100, 0, 1)):
            stage, pose = stages[passage], Pose(self._pose.rotation, self._pose.position - places[passage])
            corners = pose.to_camera(stage.mesh.corners.reshape(-1, 3))
            pixels = camera.project(np.maximum(corners, (-np.inf, -np.inf, 0.05)))
            (u0, v0), (u1, v1) = np.clip([pixels.min(0) - 1, pixels.max(0) + 2], 0, size).astype(int)
            if u1 > u0 and v1 > v0:
                rendered, window = stage.view(camera.cropped(u0, v0), (u1 - u0, v1 - v0), pose), layers[v0:v1, u0:u1]
                grey, alpha = rendered[..., 1], rendered[..., 3]
                window[..., 0] += grey - window[..., 0] * alpha * (grey > 0)
                window[..., 1] += alpha * (1 - window[..., 1])
            if self._site.night:  # its headlights
                ahead = places[passage][::2] + (0, passage.direction * (passage.mesh.size[1] / 2 + 3.5))
                glow += 1.2 * np.exp(-(((self._ground - ahead) / (1.3, 2.2)) ** 2).sum(2))
        seen = cv2.remap(layers, (self._slopes + self._reach) * np.float32(camera.fx), None, cv2.INTER_LINEAR)
        return seen[..., 0] + (1 - seen[..., 1]) * self._road * cv2.resize(glow, self._site.mount.size)

    def _flat(self, focal: float) -> tuple[Camera, tuple[int, int]]:
        width, height = (2 * self._reach * focal + 2).astype(int).tolist()
        return Camera(focal, focal, *(self._reach * focal).tolist()), (width, height)
