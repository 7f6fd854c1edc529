"""Close-ups that look past a post: what it hides from the left camera is filled in from the right one.

Of somebody behind a post, the cameras may see different halves, and no pixel in common. Joined at about the right
range, the halves show a whole person, from whose height and feet that range can be told.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from roadsight.geometry import Boxes
from roadsight.perception.alignment import Alignment
from roadsight.perception.attributes import usual_size
from roadsight.perception.canvas import Canvas
from roadsight.perception.close_ups import CONTEXT, PEOPLE, SIZE, close_up, cut
from roadsight.perception.matching import Match
from roadsight.perception.surroundings import BLURRED, footing, posts_in_front
from roadsight.perception.views import brightened
from roadsight.rig import Rig
from roadsight.sources.images import rgb

_MIDDLE = slice(SIZE[0] // 5, -SIZE[0] // 5)  # the columns of a close-up in which a post matters
_ROUGH_PX, _FRINGE = 3.0, 0.15  # how well a post's edge is known in a close-up, and the least chance that counts


@dataclass(frozen=True, eq=False)
class PastPosts:
    left: np.ndarray
    right: np.ndarray  # of any size, and not yet aligned
    rig: Rig
    alignment: Alignment
    canvas: Canvas
    match: Match

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pictures of windows on the canvas, and which of them were filled in."""
        adults = _adults(windows, self.canvas)
        depths = adults.center[:, 2] * np.nan_to_num(footing(adults, self.canvas, self.match), nan=1)
        # The right camera sees a post farther to the left, so those to the right of a window can get in its way.
        strips = adults.box2d.copy()
        strips[:, ::2] = windows[:, :1] + windows[:, 2:3] * (-0.5, 1.5)
        posts = posts_in_front(strips, depths, self.canvas, self.match, 2 * SIZE[0])
        filled = posts[:, : SIZE[0]][:, _MIDDLE].any(1)
        pictures = [
            self._joined(window, depth, post) if hidden else close_up(self.left, self._to_left, window)
            for window, depth, post, hidden in zip(windows, depths, posts, filled, strict=True)
        ]
        return np.stack(pictures), filled

    def _joined(self, window: np.ndarray, depth: float, posts: np.ndarray) -> np.ndarray:
        """Each column of a post comes from the view in which it is farther from the post's middle."""
        camera, nearest = self.match.rig.camera, posts[: SIZE[0]][_MIDDLE].max()
        column_px = window[2] / SIZE[0] * camera.fx / self.canvas.camera.fx
        parallax = round((nearest - camera.fx * self.rig.baseline_m / depth) / column_px)
        hidden = cv2.GaussianBlur(np.array([posts > BLURRED * nearest], float), (0, 1), _ROUGH_PX)[0]
        in_left, in_right = hidden[: SIZE[0]], hidden.take(np.arange(SIZE[0]) + parallax, mode="clip")
        share = cv2.blur(np.array([in_left > np.maximum(in_right, _FRINGE)], float), (3, 1))[..., None]
        left = rgb(cut(self.left, self._to_left, window))
        right = rgb(cut(self.right, self._to_right(depth), window)) / self.alignment.exposure_ratio
        return brightened(cv2.convertScaleAbs(left + share * (right - left)))

    @cached_property
    def _to_left(self) -> np.ndarray:
        return self.canvas.to_image(self.rig.camera)

    def _to_right(self, depth: float) -> np.ndarray:
        """The homography from canvas pixels to the right view's, for what is at this depth."""
        rig = self.match.rig
        to_aligned = self.canvas.to_image(rig.camera)
        to_aligned[0] += rig.disparity_offset_px * to_aligned[2] - (0, 0, rig.camera.fx * rig.baseline_m / depth)
        own = rig.camera.scaled(*np.divide(self.right.shape[1::-1], self.match.left.shape[::-1]))
        return own.matrix @ rig.camera.inverse_matrix @ self.alignment.to_right(rig.camera) @ to_aligned


def _adults(windows: np.ndarray, canvas: Canvas) -> Boxes:
    """Pedestrians of the usual size who would fill the windows."""
    label, tall = np.full(len(windows), PEOPLE[0]), windows[:, 3] / CONTEXT
    size, nothing = usual_size(label), np.zeros(len(windows))
    center = canvas.camera.unproject(windows[:, 0], windows[:, 1], canvas.camera.fy * size[:, 2] / tall)
    box2d = np.tile(windows[:, :2], 2) + tall[:, None] * (-0.25, -0.5, 0.25, 0.5)
    return Boxes(label, nothing, nothing, center, size, nothing, box2d)
