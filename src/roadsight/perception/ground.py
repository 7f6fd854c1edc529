"""Fitting the road plane. A plane in space is a plane in disparity too, where the errors are even."""

from functools import lru_cache

import numpy as np
from numba import njit

from roadsight.geometry import Camera, Road
from roadsight.perception.matching import Match

_DRAWS = np.random.default_rng(0).random((96, 3))  # three samples for each hypothesis
_SAMPLES = 2500
_MOST_PITCH, _MOST_ROLL = np.radians(50), np.radians(20)
_LEAST_SHARE = 0.1


def fit_road(match: Match) -> Road | None:
    """The nearest large level surface at the bottom of the view, or None if there is none."""
    u, v, rays, weight = _samples(*match.disparity.shape[::-1], match.rig.camera)
    seen = np.flatnonzero(match.seen[v // 2, u // 2])
    u, v, rays, weight = u[seen], v[seen], rays.take(seen, 0), weight[seen]
    if weight.sum() < _LEAST_SHARE:
        return None
    disparity = match.disparity[v, u] + match.rig.disparity_offset_px
    tolerance = 0.25 + 0.025 * disparity

    triples = np.searchsorted(np.cumsum(weight), weight.sum() * _DRAWS)
    triples = triples[np.abs(np.linalg.det(rays[triples])) > 1e-9]
    planes = np.linalg.solve(rays[triples], disparity[triples][..., None])[..., 0]
    planes = planes[_is_level(planes)]
    if not len(planes):
        return None
    plane = planes[np.argmax(_support(planes, *np.ascontiguousarray(rays.T[:2]), disparity, tolerance, weight))]

    ahead = np.exp(-((rays[:, 0] * np.linalg.norm(plane) / np.maximum(disparity, 1) / 2.5) ** 2)) + 0.02
    for reach in (1.5, 1.5, 1.0):
        fit = np.maximum(1 - ((disparity - rays @ plane) / (reach * tolerance)) ** 2, 0) ** 2
        weighted = rays.T * (fit * ahead)
        plane = np.linalg.solve(weighted @ rays + 1e-9 * np.eye(3), weighted @ disparity)
    if weight @ (fit > 0) < _LEAST_SHARE or not _is_level(plane):
        return None
    length = float(np.linalg.norm(plane))
    x, y, z = (plane / length).tolist()
    return Road((x, y, z), match.rig.camera.fx * match.rig.baseline_m / length)


@lru_cache(maxsize=8)
def _samples(width: int, height: int, camera: Camera) -> tuple[np.ndarray, ...]:
    """Columns, rows, rays and weights."""
    step = max(1, round((0.7 * width * height / _SAMPLES) ** 0.5))
    v, u = (axis.ravel() for axis in np.mgrid[height - 2 : int(0.3 * height) : -step, step // 2 : width : step])
    # The vehicle stands on what is just in front of it, however much more there is of a pavement or a lower floor.
    weight = (v / height) ** 4 * (0.05 + np.exp(-((3.5 * (u - camera.cx) / width) ** 2)))
    return u, v, camera.unproject(u, v), weight / weight.sum()


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _support(
    planes: np.ndarray, x: np.ndarray, y: np.ndarray, disparity: np.ndarray, tolerance: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """What lies on each plane counts for it, and what lies under it against it.

    This is a loop because a matrix product of this size wakes BLAS's threads, which then spin beside the networks.
    """
    support, strictness = np.zeros(len(planes)), 1 / tolerance
    for index in range(len(planes)):
        a, b, c = planes[index]
        total = 0.0
        for sample in range(len(x)):
            error = (disparity[sample] - a * x[sample] - b * y[sample] - c) * strictness[sample]
            total += weight[sample] * (max(1 - error * error, 0.0) - 0.1 * (error < -2))
        support[index] = total
    return support


def _is_level(planes: np.ndarray) -> np.ndarray:
    x, y, z = planes.T
    return (np.abs(x) < np.tan(_MOST_ROLL) * y) & (np.abs(z) < np.tan(_MOST_PITCH) * y)
