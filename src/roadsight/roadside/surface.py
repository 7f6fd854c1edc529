"""The road's surface, from any matcher's view of the empty road."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.geometry import Camera
from roadsight.perception.matching import Matcher
from roadsight.perception.views import Views
from roadsight.rig import Rig
from roadsight.roadside.overhead import Overhead

_ROAD_PX = 8  # the disparity that a matcher is shown the road at
_WINDOW_M = 0.14
_LEAST_AGREEMENT = 0.45
_ACROSS = 0.8  # how far from the pair's middle it reaches, in camera heights


@dataclass(frozen=True, eq=False)
class Surface:
    points: np.ndarray  # (H, W, 3) in the pair's own frame, for each pixel of the left view
    seen: np.ndarray
    image: np.ndarray  # uint8


def shifted_disparity(views: Sequence[np.ndarray], matcher: Matcher, shift: int) -> np.ndarray:
    """A matcher's answer for overhead views, with its range starting at a disparity of `shift`."""
    left, right = (view.clip(0, 255).astype(np.uint8) for view in views)
    size = (left.shape[1], left.shape[0])
    moved = cv2.warpAffine(right, np.array([[1.0, 0, shift], [0, 1, 0]]), size, borderMode=cv2.BORDER_REPLICATE)
    return matcher(Views.of(left, moved, Rig(Camera(size[0], size[0], 0, 0), 1), size)) + np.float32(shift)


def banded_disparity(views: Sequence[np.ndarray], matcher: Matcher, most_px: int) -> np.ndarray:
    """Answers (bands, H, W), whose ranges together reach `most_px`. No matcher's own range holds a lorry."""
    bands = [
        shifted_disparity(views, matcher, shift)
        for shift in range(0, most_px, int(matcher.range_px(views[0].shape[1])))
    ]
    return np.nan_to_num(np.rint(bands), nan=-9).astype(np.int16)


def road_surface(overhead: Overhead, road: Sequence[np.ndarray], matcher: Matcher) -> Surface:
    """`road` holds the two logarithmic views. A sparse matcher's points stay as they are; the others' are refined."""
    middle, spread = np.percentile(road[0][overhead.warps[0].valid], (50, 84))
    stretched = [(view - np.median(view)) * min(6, 25 / (spread - middle + 1e-3)) + 128 for view in road]
    disparity = shifted_disparity(stretched, matcher, -_ROAD_PX)
    v, u = map(np.asarray, np.indices(disparity.shape, np.float32))
    seen = cv2.erode((overhead.warps[0].valid & overhead.warps[1].valid).view(np.uint8), np.ones((9, 9))) > 0
    seen &= np.isfinite(disparity) & (np.abs(u - overhead.size[0] / 2) < _ACROSS * overhead.focal)
    if not matcher.sparse:
        disparity, agreement = _refined(road, cv2.medianBlur(disparity, 5), _WINDOW_M / overhead.pixel_m)
        seen &= agreement > _LEAST_AGREEMENT
    image = (6 * np.exp(road[0] / 64) - 5.5).clip(0, 255).astype(np.uint8)
    return Surface(overhead.points(u, v, np.nan_to_num(disparity)), seen, image)


def _refined(road: Sequence[np.ndarray], disparity: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade steps in a wide window, since a road is smooth; and the correlation that they leave."""

    def around(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    # Markings are so much stronger than asphalt that their slightest flaw would outweigh it.
    left, right = (np.tanh((cv2.GaussianBlur(x, (0, 0), 0.8) - cv2.GaussianBlur(x, (0, 0), 3)) / 8) for x in road)
    v, u = np.indices(left.shape, np.float32)
    disparity = around(disparity)
    for _ in range(5):
        moved = cv2.remap(right, u - disparity, v, cv2.INTER_CUBIC)
        slope = cv2.Sobel(left + moved, -1, 1, 0, ksize=1) / 4
        stiffness = slope * slope + 1e-7
        disparity = around(stiffness * disparity + slope * (moved - left)) / around(stiffness)
    return disparity, 2 * around(left * moved) / (around(left * left + moved * moved) + 1e-6)
