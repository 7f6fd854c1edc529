"""A pair at the size at which it is worked on."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.perception.contrast import local_contrast
from roadsight.rig import Rig
from roadsight.sources.images import grey, resized

WORKING_PIXELS = 500_000
_DIM = 110  # an image whose highlights stay under this level is brightened to it


@dataclass(frozen=True, eq=False)
class Views:
    rig: Rig
    grey: tuple[np.ndarray, np.ndarray]
    contrast: tuple[np.ndarray, np.ndarray]
    exposure_ratio: float = 1.0  # the right view's brightness over the left's, as they came

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray, rig: Rig, most_pixels: float = WORKING_PIXELS) -> "Views":
        """Grey copies of a pair that `rig` fits, scaled down to `most_pixels` if they are larger."""
        height, width = left.shape[:2]
        scale = min(1.0, (most_pixels / (width * height)) ** 0.5)
        size = (max(8, round(width * scale)), max(8, round(height * scale)))
        ratio = float((right[::8, ::8].mean() + 1) / (left[::8, ::8].mean() + 1))
        left, right = (brightened(resized(grey(view), size)) for view in (left, right))
        rig = rig.scaled(size[0] / width, size[1] / height, size)
        return cls(rig, (left, right), (local_contrast(left), local_contrast(right)), ratio)

    @property
    def size(self) -> tuple[int, int]:
        return self.grey[0].shape[1], self.grey[0].shape[0]

    def with_right_moved(self, source_from_target: np.ndarray) -> "Views":
        """The right view resampled through an affine map (2, 3)."""
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        right = cv2.warpAffine(
            self.grey[1], source_from_target, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return replace(self, grey=(self.grey[0], right), contrast=(self.contrast[0], local_contrast(right)))

    def is_featureless(self) -> bool:
        """Whether either view is as even as a black, white or fogged one."""
        return any(sample.std() < 2 + 0.05 * sample.mean() for sample in (view[::6, ::6] for view in self.grey))


def brightened(image: np.ndarray) -> np.ndarray:
    sample = image[::8, ::8]
    highlights = sample.mean() + 2 * sample.std()
    return image if highlights >= _DIM else cv2.convertScaleAbs(image, alpha=_DIM / max(highlights, _DIM / 6))
