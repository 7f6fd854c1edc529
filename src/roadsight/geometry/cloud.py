"""Coloured point clouds."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Cloud:
    """N points with their colours."""

    points: np.ndarray  # (N, 3) float32, metres
    colors: np.ndarray  # (N, 3) uint8, RGB

    def __len__(self) -> int:
        return len(self.points)
