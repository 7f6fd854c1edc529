"""A whole thing, and the measurements that follow from its shape."""

from dataclasses import dataclass

import numpy as np

NARROW_M = 1.1  # a motorcycle, whose handlebars are no measure of its body
_UPRIGHT = 0.5  # the share of a side that is upright, below where it leans in
SIDE_SLOPE = 2.4  # rise over run of a side that leans in to a narrower top


@dataclass(frozen=True, eq=False)
class Body:
    """A thing along its length, in cells of `step_m` from its end with the least y."""

    top: np.ndarray  # height
    crown: np.ndarray  # how much higher its middle is
    edges: np.ndarray  # (cells, 2) of the top
    brightness: np.ndarray  # (cells, len(ACROSS_M))
    x: float
    y: float  # of its middle, when it was last seen
    widths: np.ndarray  # at each cell, of the unit that it belongs to: a car, its drawbar or its trailer
    times: tuple[float, float]  # at which it began and ceased to be under the cameras
    velocity: float | None
    partial: bool
    fleeting: bool  # lost before it had crossed the view
    evidence: float  # m² that agreed, over all frames
    photo: np.ndarray | None
    step_m: float

    @property
    def length(self) -> float:
        return len(self.top) * self.step_m

    @property
    def width(self) -> float:
        return float(self.widths.max())

    @property
    def height(self) -> float:
        """What is highest over half a metre of its length, or over a motorcyclist's helmet."""
        return float(np.sort(self.top + self.crown)[-min(2 if self.width < NARROW_M else 20, len(self.top))])

    @property
    def volume(self) -> float:
        """Under the top surface, down to the road."""
        chord, wide = np.minimum(self.edges[:, 1] - self.edges[:, 0], self.widths), self.widths > NARROW_M
        chord = np.where(self.top > 1.2, np.maximum(chord, 0.6 * self.widths * wide), chord)
        lean = np.minimum((self.widths - chord) / 2, self.top / SIDE_SLOPE) * wide
        return float(np.sum((chord + (1 + _UPRIGHT) * lean) * self.top + chord * self.crown / 2) * self.step_m)

    @property
    def leading_unit(self) -> tuple[float, float]:
        """The width and height of what is ahead of a drawbar, or of the whole if there is none."""
        order = slice(None, None, -1 if (self.velocity or 0) > 0 else 1)
        bar = int(np.argmax(self.widths[order] != self.widths[order][0]))
        if bar * self.step_m < 2.5:
            return self.width, self.height
        return float(self.widths[order][0]), float(np.percentile(self.top[order][:bar], 95))
