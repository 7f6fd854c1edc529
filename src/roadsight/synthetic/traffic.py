"""Vehicles that pass under a gantry, with their true measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadsight.geometry import Camera
from roadsight.synthetic.mesh import Mesh, tilt
from roadsight.synthetic.raster import rasterise
from roadsight.synthetic.vehicles import vehicle

LANE_M = 3.5
CLASSES = {"truck": "lorry", "bus": "lorry", "towing": "car"}  # the others have their own names
_BRAKING = 4.0  # m/s²
_STANDING_S = 0.6


@dataclass(frozen=True, eq=False)
class Passage:
    """Its middle would pass z = 0 at `time`. Or it stands still then, `stops` metres further on, and goes again."""

    kind: str
    mesh: Mesh  # heading along z, standing on the origin
    x: float
    time: float
    speed: float
    direction: int = 1
    stops: float | None = None

    @classmethod
    def of(
        cls,
        kind: str,
        rng: np.random.Generator,
        x: float,
        time: float,
        speed: float,
        direction: int = 1,
        stops: float | None = None,
    ) -> Passage:
        return cls(kind, vehicle(kind, rng).moved((0, 0, 0), -direction * np.pi / 2), x, time, speed, direction, stops)

    def z_at(self, time: float) -> float:
        if self.stops is None:
            return self.direction * self.speed * (time - self.time)
        moving = max(abs(time - self.time) - _STANDING_S / 2, 0)
        slow = min(moving, self.speed / _BRAKING)
        return self.direction * (
            self.stops + np.sign(time - self.time) * (_BRAKING * slow**2 / 2 + self.speed * (moving - slow))
        )

    def time_at(self, ahead_m: float) -> float:
        """When its middle is so far past the gantry."""
        times = self.time + np.linspace(-20, 20, 4001)
        return float(np.interp(ahead_m, [self.direction * self.z_at(time) for time in times], times))

    @cached_property
    def truth(self) -> dict[str, float]:
        """Speed is the length over the time that the vehicle takes to pass, and volume that under its top surface."""
        width, length, height = self.mesh.size
        far, cell = 1e4, 0.01
        size = (int(width / cell) + 4, int(length / cell) + 4)
        above = (self.mesh.corners + (0, far, 0)) @ tilt(np.pi / 2)
        depth = rasterise(above, Camera(far / cell, far / cell, size[0] / 2, size[1] / 2), size)[1]
        speed = length / (self.time_at(length / 2) - self.time_at(-length / 2))
        volume = float(np.sum(far - depth[depth > far - height - 0.01].clip(max=far))) * cell**2
        return {"length": length, "width": width, "height": height, "volume": volume, "speed": speed}


def queue(
    kinds: Sequence[str], lane: int, rng: np.random.Generator, direction: int = 1, stopping: int | None = None
) -> list[Passage]:
    """These kinds, one after another in a lane, some close behind the one before. The one at index `stopping` stops."""
    passages: list[Passage] = []
    speed, front_at = rng.uniform(16, 28), rng.uniform(0.35, 0.5)
    for index, kind in enumerate(kinds):
        close = index > 0 and stopping not in (index, index - 1) and rng.random() < 0.4
        speed = speed if close else rng.uniform(16, 28)
        if passages:
            front_at = passages[-1].time_at(passages[-1].mesh.size[1] / 2 + (rng.uniform(1.5, 3) if close else 12))
            front_at += 0.6 * (index == stopping)
        stops = rng.uniform(-1, 1) if index == stopping else None
        x = lane * LANE_M + float(np.clip(rng.normal(0, 0.18), -0.35, 0.35))
        passage = Passage.of(kind, rng, x, 0, 8 if index == stopping else speed, direction, stops)
        late = front_at - passage.time_at(-passage.mesh.size[1] / 2)
        passages.append(Passage(kind, passage.mesh, x, late, passage.speed, direction, stops))
    return passages
