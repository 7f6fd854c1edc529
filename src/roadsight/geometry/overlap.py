"""Exact overlaps of boxes: in the image, from above, and in 3D. Each function returns a matrix (len(a), len(b))."""

import numpy as np

from roadsight.geometry.boxes import Boxes


def _area(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[:, 2] - boxes[:, 0], 0) * np.maximum(boxes[:, 3] - boxes[:, 1], 0)


def _shared_2d(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    across, down = (np.minimum(a[:, i + 2, None], b[:, i + 2]) - np.maximum(a[:, i, None], b[:, i]) for i in (0, 1))
    return np.maximum(across, 0) * np.maximum(down, 0)


def _over_union(shared: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return shared / np.maximum(a[:, None] + b - shared, 1e-12)


def iou_2d(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of image boxes (N, 4)."""
    return _over_union(_shared_2d(a, b), _area(a), _area(b))


def covered_2d(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of each image box in `a` that each in `b` covers."""
    return _shared_2d(a, b) / np.maximum(_area(a), 1e-12)[:, None]


def iou_bev_and_3d(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Intersection over union of the footprints, and of the volumes."""
    reach_a, reach_b = (np.hypot(boxes.size[:, 0], boxes.size[:, 1]) / 2 for boxes in (a, b))
    apart = np.linalg.norm(a.center[:, None, ::2] - b.center[:, ::2], axis=2)
    rows, columns = np.nonzero(apart < reach_a[:, None] + reach_b)
    footprint = np.zeros(apart.shape)
    if len(rows):
        footprint[rows, columns] = _shared_area(a.corners()[rows, :4, ::2], b.corners()[columns, :4, ::2])
    top = np.maximum((a.center[:, 1] - a.size[:, 2] / 2)[:, None], b.center[:, 1] - b.size[:, 2] / 2)
    bottom = np.minimum((a.center[:, 1] + a.size[:, 2] / 2)[:, None], b.center[:, 1] + b.size[:, 2] / 2)
    return (
        _over_union(footprint, a.size[:, :2].prod(1), b.size[:, :2].prod(1)),
        _over_union(footprint * np.maximum(bottom - top, 0), a.size.prod(1), b.size.prod(1)),
    )


def _shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area shared by each pair of rectangles (N, 4, 2).

    In the frame of `b`, clamping the outline of `a` to the rectangle leaves an outline around just what they share.
    The clamp is linear between the points where an edge crosses a side of `b`, so those and the corners suffice.
    """
    sides = np.stack([b[:, 1] - b[:, 0], b[:, 3] - b[:, 0]], axis=2)
    lengths = np.linalg.norm(sides, axis=1, keepdims=True)
    start = (a - b[:, :1]) @ (sides / np.maximum(lengths, 1e-12))
    step = np.roll(start, -1, axis=1) - start
    safe_step = np.where(np.abs(step) < 1e-12, 1e-12, step)
    crossings = np.concatenate([np.zeros_like(start[..., :1]), -start / safe_step, (lengths - start) / safe_step], 2)
    points = start[:, :, None] + np.sort(np.clip(crossings, 0, 1))[..., None] * step[:, :, None]
    x, y = np.clip(points.reshape(len(a), -1, 2), 0, lengths).transpose(2, 0, 1)
    return np.abs(np.sum(x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1), axis=1)) / 2
