"""How wide a vehicle is. Only a box is as wide as its top, and a shadow can pass for a wider foot."""

import numpy as np
from scipy.ndimage import median_filter

from roadsight.roadside.body import NARROW_M
from roadsight.roadside.strip import STEP_M

BOX_M = 2.2  # a top this wide is a lorry's, and as wide as its body
_BLUR_M = 0.02  # that a box's chords are too long by


def unit_widths(top: np.ndarray, sides: np.ndarray, feet: np.ndarray, cells: np.ndarray) -> tuple[float, np.ndarray]:
    """The middle, and each cell's width. `feet` are those of `cells`. What a drawbar parts is measured apart."""
    chord = sides[:, 1] - sides[:, 0]
    widest = np.percentile(chord, 92)
    bar = median_filter((chord < 0.3 * widest) & (top < 1.3), 13) & (widest > NARROW_M)
    bar[: round(1 / STEP_M)] = bar[-round(1 / STEP_M) :] = False
    first, last = np.flatnonzero(bar)[[0, -1]] if bar.any() else (0, 0)
    x, widths = 0.0, chord.copy()
    for unit in (
        (slice(0, first), slice(last + 1, len(top))) if 0 < last - first < 2.5 / STEP_M else (slice(0, len(top)),)
    ):
        own = (cells >= unit.start) & (cells < unit.stop)
        x, widths[unit] = _across(sides[unit], feet[own])
    return x, widths


def _across(top: np.ndarray, feet: np.ndarray) -> tuple[float, float]:
    """The middle and the width of one unit, from the edges of its top and the outline of its feet."""
    along = np.arange(len(top)) - len(top) / 2
    middle, chord = top.mean(1), top[:, 1] - top[:, 0]
    half = len(top) // 2
    skew = np.median(middle[half : 2 * half] - middle[:half]) / half if len(top) > 100 else 0.0
    # A highlight shortens a chord at one end, so the longest have the truest middles.
    x = float(np.median((middle - skew * along)[chord >= np.percentile(chord, 80)]))
    widest = float(np.percentile(chord, 92))
    if widest < NARROW_M:
        return x, float(chord.max())
    if np.median(chord) > BOX_M:
        most = np.percentile(chord[chord > BOX_M], 30) + 0.17  # beside another lorry, a chord may run on into it
        return x, float(np.percentile(chord[chord < most], 65)) - _BLUR_M
    outline = np.nan_to_num((feet - x) * (-1, 1))
    usual, most, sides = np.percentile(outline, (50, 80, 97), axis=0)
    if np.median(chord) > 0.95 * widest and 2 * most.min() < widest:  # a box trailer
        return x, float(np.median(chord)) - _BLUR_M
    if wheels := [reach for side in outline.T for reach in _wheels(side) if 0.46 * widest < reach < 0.66 * widest]:
        return x, 2 * float(np.median(wheels))
    if usual.max() > 1.09 * usual.min() and usual.min() > 0.36 * widest:  # a shadow lies along the other side
        across = 2.04 * most[usual.argmin()]
        return x, float(np.clip(widest, across, 1.02 * across))
    plausible = sides[(sides > 0.43 * widest) & (sides < max(0.6 * widest, min(0.66 * widest, 1.05)))]
    if not len(plausible):
        return x, widest
    across = 2 * float(min(plausible.mean(), plausible.min() + 0.02))
    return x, float(np.clip(widest, across, 1.035 * across))


def _wheels(outline: np.ndarray) -> list[float]:
    """How far the front and the rear wheel of a side reach. They bulge from the sill; a shadow's edge does not."""
    if len(outline) < 2.5 / STEP_M:
        return []
    smooth, sharp = (np.array_split(median_filter(outline, size, mode="nearest"), 2) for size in (9, 3))
    sill = np.percentile(np.concatenate(smooth)[len(outline) // 3 : -len(outline) // 3], 75)
    reaches = [float(min(peaks.max(), np.sort(half)[-8] + 0.02)) for half, peaks in zip(smooth, sharp, strict=True)]
    return [reach for reach in reaches if 0.035 < reach - sill < 0.15]


def handlebars(edges: np.ndarray, height: np.ndarray, x: float) -> float | None:
    """They are too thin to fall into the same cells in every frame, so the longest chord about `x` in each counts."""
    even = (np.abs(edges.mean(2) - x) < 0.05) & (height > 0.7)
    chords = np.where(even, edges[..., 1] - edges[..., 0], 0)
    longest = np.minimum(chords[:, 1:], chords[:, :-1]).max(1)
    if np.count_nonzero(longest) < 3:
        return None
    return float(np.median(longest[longest > 0.85 * np.percentile(longest[longest > 0], 80)])) - _BLUR_M
