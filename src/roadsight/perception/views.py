"""A pair at the size at which it is worked on."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from roadsight.perception.contrast import local_contrast
from roadsight.perception.threads import side_by_side
from roadsight.rig import Rig
from roadsight.sources.images import grey, resized, rgb

WORKING_PIXELS = 500_000
_WARP = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
_DIM = 110  # an image whose highlights stay under this level is brightened to it


@dataclass(frozen=True, eq=False)
class Views:
    rig: Rig
    grey: tuple[np.ndarray, np.ndarray]
    contrast: tuple[np.ndarray, np.ndarray]
    exposure_ratio: float = 1.0  # the right view's brightness over the left's, as they came
    colour: tuple[np.ndarray, np.ndarray] | None = None  # only for a matcher that needs it

    @classmethod
    def of(
        cls, left: np.ndarray, right: np.ndarray, rig: Rig, size: tuple[int, int] | None = None, in_colour: bool = False
    ) -> Views:
        """Grey copies of a pair that `rig` fits, at `size`. By default that is their own, up to half a megapixel."""
        height, width = left.shape[:2]
        size = size or working_size((width, height))

        def prepared(view: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
            view = resized(view if in_colour else grey(view), size)
            bright = brightened(shades := grey(view))
            return view, bright, local_contrast(bright), _levels(shades)[0] + 1

        with side_by_side() as aside:
            second = aside(prepared, right)
            a, b = prepared(left), second()
        rig = rig.scaled(size[0] / width, size[1] / height, size)
        return cls(rig, (a[1], b[1]), (a[2], b[2]), b[3] / a[3], (a[0], b[0]) if in_colour else None)

    def reduced(self, factor: int) -> Views:
        size = working_size(self.size, self.grey[0].size / factor**2)
        return Views.of(*(self.colour or self.grey), self.rig, size, bool(self.colour))

    def in_colour(self) -> list[np.ndarray]:
        return [rgb(view) for view in self.colour or self.grey]

    @property
    def size(self) -> tuple[int, int]:
        return self.grey[0].shape[1], self.grey[0].shape[0]

    def with_right_moved(self, source_from_target: np.ndarray) -> Views:
        """The right view resampled through an affine map (2, 3)."""
        warp = partial(
            cv2.warpAffine, M=source_from_target, dsize=self.size, flags=_WARP, borderMode=cv2.BORDER_REPLICATE
        )
        right, colour = warp(self.grey[1]), self.colour and (self.colour[0], warp(self.colour[1]))
        return replace(
            self, grey=(self.grey[0], right), contrast=(self.contrast[0], local_contrast(right)), colour=colour
        )

    def is_featureless(self) -> bool:
        """Whether either view is as even as a black, white or fogged one."""
        return any(spread < 2 + 0.05 * mean for mean, spread in map(_levels, self.grey))


def working_size(size: tuple[int, int], most_pixels: float = WORKING_PIXELS) -> tuple[int, int]:
    scale = min(1.0, (most_pixels / (size[0] * size[1])) ** 0.5)
    return max(8, round(size[0] * scale)), max(8, round(size[1] * scale))


def _levels(image: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation of every eighth row."""
    mean, spread = cv2.meanStdDev(image.reshape(len(image), -1)[::8])
    return mean.item(), spread.item()


def brightened(image: np.ndarray) -> np.ndarray:
    mean, spread = _levels(image)
    highlights = mean + 2 * spread
    return image if highlights >= _DIM else cv2.convertScaleAbs(image, alpha=_DIM / max(highlights, _DIM / 6))
