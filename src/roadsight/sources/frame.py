"""What every source delivers."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsight.rig import Rig

NS = 10**9


@dataclass(frozen=True, eq=False)
class StereoFrame:
    name: str
    left: np.ndarray
    right: np.ndarray
    rig: Rig | None  # None only if the source was opened without a calibration
    time_ns: int | None = None
    frame_id: str = "camera"  # ROS's name for the left camera's frame
    path: Path | None = None  # of the left image, where it is a file of its own

    @property
    def time(self) -> float | None:
        """Seconds, on the source's own clock."""
        return None if self.time_ns is None else self.time_ns / NS


@dataclass(frozen=True)
class Failure:
    """A frame that could not be read. The source goes on with the next."""

    name: str
    message: str


@dataclass(frozen=True)
class Source:
    frames: Iterable[StereoFrame | Failure]  # read one at a time, and once
    count: int | None  # where it is known ahead
    sequence: bool  # whether each frame follows from the last
    live: bool = False
