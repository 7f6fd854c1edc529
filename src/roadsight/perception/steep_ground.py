"""Ground whose disparity climbs steeply from row to row, as under a camera that is low for its baseline.

A patch of it looks sheared in the other view, and defeats any matcher. A single row does not.
"""

import cv2
import numpy as np

from roadsight.perception.views import Views

_ROWS = 48
_LEAST_SLOPE = 0.5  # pixels of disparity a row, which is the baseline over the camera's height
_LEAST_AGREEING = 10


def ground_line(views: Views) -> tuple[float, float] | None:
    """The ground's disparity as (slope, value at row 0), from rows matched one at a time; None unless it is steep."""
    width, height = views.size
    rows = np.unique(np.linspace(0.4 * height, height - 1, _ROWS).astype(int))
    start, end = int(0.55 * width), int(0.8 * width)
    left, right = views.contrast
    found = np.array(
        [cv2.matchTemplate(right[v, None, :end], left[v, None, start:end], cv2.TM_CCOEFF_NORMED).argmax() for v in rows]
    )
    disparity = start - found
    first, second = np.triu_indices(len(rows), 4)
    slopes = (disparity[second] - disparity[first]) / (rows[second] - rows[first])
    misses = np.abs(disparity - disparity[first, None] - slopes[:, None] * (rows - rows[first, None]))
    agreeing = (misses < 3) & (slopes > _LEAST_SLOPE)[:, None]
    on_line = agreeing[agreeing.sum(1).argmax()]
    if on_line.sum() < _LEAST_AGREEING:
        return None
    slope, at_top = np.polyfit(rows[on_line], disparity[on_line], 1)
    return float(slope), float(at_top)
