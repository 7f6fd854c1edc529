"""Batches for the matcher."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from roadsight.perception.contrast import local_contrast
from roadsight.perception.covers import blanked, covered, softened
from roadsight.perception.volume import NEAREST_PX
from roadsight.sources.images import decode_image, encode_image
from roadsight.training.data.crops import channels_first
from roadsight.training.data.photometric import degraded, exposed

_SIZES = ((448, 128), (384, 160), (320, 192))
_COVERED_SHARE = 0.16


@dataclass(frozen=True, eq=False)
class Pair:
    """Grey views, with disparity where it is above 0 and how far each label is trusted."""

    left: np.ndarray
    right: np.ndarray
    disparity: np.ndarray  # float16
    trust: np.ndarray  # uint8, where 16 is an exact label in a dense map


class Pairs:
    """Crops from several sets of pairs, each drawn with its own chance, warped into the views of other rigs."""

    def __init__(self, sets: Sequence[tuple[Sequence[Pair], float]]) -> None:
        self.pairs = [pair for pairs, _ in sets for pair in pairs]
        weights = np.concatenate([np.full(len(pairs), share / len(pairs)) for pairs, share in sets if pairs])
        self.chance = weights / weights.sum()

    def batch(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The matcher's input, and disparity and its weight at half size."""
        size = _SIZES[rng.integers(len(_SIZES))]
        lefts, rights, truths, weights = [], [], [], []
        for index in rng.choice(len(self.pairs), count, p=self.chance):
            left, right, truth, weight = _warped(self.pairs[index], size, rng)
            for _ in range(rng.choice([0, 0, 2, 3, 4, 6])):
                _paste_patch(left, right, truth, weight, self.pairs[rng.integers(len(self.pairs))].left, rng)
            left, right = np.split(degraded(exposed(np.vstack([left, right]), rng), rng), 2)
            right = exposed(right, rng, 1.0 if rng.random() < 0.15 else 0.2)
            if rng.random() < _COVERED_SHARE:
                left, right = _as_uploaded(left, right, truth, weight, rng)
            lefts.append(cv2.merge([local_contrast(left), left]))
            rights.append(cv2.merge([local_contrast(right), right]))
            truths.append(truth)
            weights.append(weight * (truth > -2) * (truth < NEAREST_PX))
        return channels_first(lefts + rights), torch.from_numpy(np.stack(truths)), torch.from_numpy(np.stack(weights))


def _warped(pair: Pair, size: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A crop in which the right view is also shifted and sheared, which adds a plane to the disparity."""
    (width, height), (rows, columns) = size, pair.left.shape
    wide = np.exp(rng.uniform(-0.45, 0.4))
    tall = max(wide * np.exp(rng.normal(0, 0.1)), height / rows)
    wide = max(wide, width / columns)
    x = np.clip(rng.uniform(-0.08, 1.08), 0, 1) * (columns - width / wide)
    y = np.clip(rng.triangular(-0.15, 0.75, 1.2), 0, 1) * (rows - height / tall)
    from_crop = np.array([[1 / wide, 0, x], [0, 1 / tall, y]])
    if rng.random() < 0.08:
        from_crop[1] = (0, -1 / tall, y + (height - 1) / tall)

    half = from_crop @ [[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]
    at_half = {"dsize": (width // 2, height // 2), "flags": cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST}
    truth = cv2.warpAffine(pair.disparity.view(np.uint16), half, **at_half).view(np.float16).astype(np.float32) * wide
    weight = cv2.warpAffine(pair.trust, half, **at_half) * (truth > 0) / np.float32(16)
    shear = rng.normal(0, 0.08) if rng.random() < 0.3 else 0.0
    truth += shear * (2 * np.arange(height // 2)[:, None] + 0.5)
    farthest = np.percentile(truth[weight > 0], 2) if weight.any() else 0.0
    shift = rng.choice(
        [max(0.0, -farthest), rng.random() * (12 + abs(farthest)) - farthest, rng.uniform(0, 110) - min(farthest, 0)],
        p=[0.55, 0.3, 0.15],
    )
    row_error = rng.normal(0, 0.6 if rng.random() < 0.15 else 0.15)
    from_right = from_crop @ [[1, shear, shift], [0, 1, row_error], [0, 0, 1]]
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    left = cv2.warpAffine(pair.left, from_crop, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    right = cv2.warpAffine(pair.right, from_right, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return left, right, (truth + shift).astype(np.float32), weight


def _as_uploaded(
    left: np.ndarray, right: np.ndarray, truth: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Both views compressed and partly covered, as a map server gets them. What is left of the labels counts more."""
    size, count = np.array(left.shape[::-1]), rng.integers(1, 5)
    middle, reach = rng.uniform(0, size, (count, 2)), size * rng.uniform((0.04, 0.1), (0.3, 0.6), (count, 2))
    own = np.hstack([middle - reach, middle + reach])
    # A cover follows a thing that has been hidden, so its edges have no disparity of the scene's.
    shift = np.median(truth) + rng.uniform(-10, 50, (count, 2))
    other = (
        own
        + rng.normal(0, 4, own.shape)
        - np.column_stack([shift[:, 0], 0 * reach[:, 0], shift[:, 1], 0 * reach[:, 0]])
    )
    v, u = 2 * np.indices(truth.shape)
    hidden = (
        covered(left.shape, own)[v, u] | covered(left.shape, other)[v, (u - truth).astype(int).clip(0, size[0] - 1)]
    )
    weight *= np.where(hidden, 0, 1.5)
    quality, soft = int(rng.integers(45, 95)), rng.random() < 0.65
    views = []
    for view, covers in ((left, own), (right, other)):
        view = decode_image(encode_image(blanked(view, covers), ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality))
        views.append(softened(view, covers) if soft else view)
    return views


def _paste_patch(
    left: np.ndarray,
    right: np.ndarray,
    truth: np.ndarray,
    weight: np.ndarray,
    source: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Put a cut-out of `source` in front of the scene, in both views and in the labels.

    Most are small, upright and touch what is behind them, like a thing on the road, which a matcher would rather
    smooth away. The rest float at a slant.
    """
    height, width = left.shape
    standing = rng.random() < 0.65
    centre = rng.uniform((0, 0), (width, height))
    radii = np.exp(rng.uniform(np.log(4), np.log(24), 2) if standing else rng.uniform(np.log(3), np.log(70), 2))
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 10)))
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.6, 1.2, (len(angles), 1))
    if rng.random() < 0.5:
        outline = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) + rng.normal(0, 0.1, (4, 2))
    mask = np.zeros_like(left)
    cv2.fillPoly(mask, [np.rint(16 * (centre + outline * radii)).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    covered = cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) > 127
    behind = truth[covered & (weight > 0)]
    if not behind.size:
        return
    slope = rng.normal(0, 0.015 if standing else 0.05, 2)
    base = np.percentile(behind, 97) + np.abs(slope) @ radii + rng.exponential(0.3 if standing else 6) - slope @ centre
    middle = rng.uniform((0, 0.3), (1, 1)) * source.shape[::-1]
    texture = exposed(cv2.getRectSubPix(source, (width, height), middle + (width / 2, height / 2) - centre), rng)
    if rng.random() < 0.4:  # about as bright as its surroundings
        inside = mask > 0
        shift = left[inside].mean() - texture[inside].mean() + rng.normal(0, 12)
        texture = np.clip(texture + np.float32(shift), 0, 255).astype(np.uint8)
    from_left = np.array([[1 - slope[0], -slope[1], -base], [0, 1, 0]])
    shifted = [cv2.warpAffine(image, from_left, (width, height)) for image in (texture, mask)]
    for view, (colour, cover) in ((left, (texture, mask)), (right, shifted)):
        alpha = cover / np.float32(255)
        view[:] = cv2.blendLinear(colour, view, alpha, 1 - alpha)
    rows, columns = np.nonzero(covered)
    truth[covered] = base + slope[0] * (2 * columns + 0.5) + slope[1] * (2 * rows + 0.5)
    weight[covered] = np.clip(30 / np.sqrt(len(rows)), 0.7, 3)
