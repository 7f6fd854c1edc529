"""What is reported of each thing that was on the road."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from roadsight.geometry import Cloud
from roadsight.geometry.poses import moved
from roadsight.roadside.body import SIDE_SLOPE, Body
from roadsight.roadside.strip import ACROSS_M, STEP_M

OBSTACLE = "obstacle"


@dataclass(frozen=True, eq=False)
class Vehicle:
    """A vehicle, or an obstacle."""

    body: Body
    kind: str
    lane: int | str | None
    site_from_pair: np.ndarray
    corridor_m: float  # the middle of the corridor that it was found in
    timed: bool
    frame: str | None = None  # the name of a single capture

    @property
    def place(self) -> np.ndarray:
        """On the site. A vehicle's is where it passed the cameras."""
        return moved(np.array([self.body.x, 0 if self.body.velocity else self.body.y, 0]), self.site_from_pair)

    def row(self, number: int) -> dict[str, Any]:
        body, (x, y, _) = self.body, self.place
        heading = (body.velocity or 0) * self.site_from_pair[1, 1]
        sizes = {name: round(getattr(body, name), 2) for name in ("length", "width", "height", "volume")}
        return {
            "id": number,
            "time": round(float(body.times[0]), 3) if self.timed else None,
            "lane": self.lane,
            "class": self.kind,
            **sizes,
            "speed": None if body.velocity is None else round(abs(body.velocity), 2),
            "partial": body.partial,
            "direction": int(np.sign(heading)) or None,
            "x": round(float(x), 2),
            "y": round(float(y), 2),
        } | ({"frame": self.frame} if self.frame else {})

    def top_view(self) -> tuple[np.ndarray, np.ndarray]:
        """The height and grey level of its top on a grid (cells along, len(ACROSS_M)). Beside it the height is 0."""
        body, x = self.body, self.corridor_m + ACROSS_M
        beyond = np.maximum(np.maximum(body.edges[:, :1] - x, x - body.edges[:, 1:]), 0)
        height = np.maximum(body.top[:, None] - SIDE_SLOPE * beyond, 0) * (
            np.abs(x - body.x) <= body.widths[:, None] / 2
        )
        grey = 6 * np.exp(np.nan_to_num(body.brightness, nan=np.nanmedian(body.brightness) - 25) / 64) - 6
        return height, np.nan_to_num(grey).clip(0, 255).astype(np.uint8)

    def cloud(self) -> Cloud:
        """Its top surface on the site, with its middle at `place`."""
        height, grey = self.top_view()
        cell, column = np.nonzero(height)
        y = (cell - len(height) / 2) * STEP_M + (0 if self.body.velocity else self.body.y)
        points = moved(
            np.column_stack([self.corridor_m + ACROSS_M[column], y, height[cell, column]]), self.site_from_pair
        )
        return Cloud(points.astype(np.float32), np.repeat(grey[cell, column, None], 3, 1))

    def is_same_as(self, other: Vehicle) -> bool:
        """Whether two corridors or two pairs found one thing."""
        (start, end), (other_start, other_end) = self.body.times, other.body.times
        fragment = (self.body.partial or self.body.fleeting) and self.body.evidence < 0.2 * other.body.evidence
        slack = 0.3 if fragment else 0.02
        across, along, _ = np.abs(self.place - other.place)
        return bool(
            start <= other_end + slack
            and other_start <= end + slack
            and across < (self.body.width + other.body.width) / 2 + 0.15
            and along < (self.body.length + other.body.length) / 2
        )
