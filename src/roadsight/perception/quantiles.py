"""Quantiles of a few values. NumPy's own spend many times longer on checks and interpolation than on sorting."""

import numpy as np


def quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """The values that are nearest to these shares, from 0 to 1, of the way from the least to the greatest."""
    ordered = np.sort(values)
    return [float(ordered[round(share * (len(values) - 1))]) for share in shares]
