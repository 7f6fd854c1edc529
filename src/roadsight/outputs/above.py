"""The view from above: the cloud, the clear corridor, and each object's footprint."""

import cv2
import numpy as np

from roadsight.outputs.drawing import CLEAR, FAINT, PANEL, TEXT, colour_of, lines, text, tint
from roadsight.perception.scene import Scene

_RING = (52, 58, 70)
_MARGIN = 26


def draw_above(scene: Scene, size: tuple[int, int], far_m: float) -> np.ndarray:
    """An RGB image that reaches `far_m` ahead, with the camera at the bottom."""
    panel = cv2.rectangle(np.empty((size[1], size[0], 3), np.uint8), (0, 0), size, PANEL, -1)
    origin, px_per_m = np.array([size[0] / 2, size[1] - _MARGIN]), (size[1] - 2 * _MARGIN) / far_m
    level = scene.road.camera_from_level if scene.road else np.eye(3)

    def place(ground: np.ndarray) -> np.ndarray:
        return origin + px_per_m * ground * (1, -1)

    cloud = scene.cloud()
    every = max(1, len(cloud) // 150_000)
    points = np.einsum("ni,ij->nj", cloud.points[::every], level.astype(np.float32))  # `@` would wake BLAS's threads
    height = scene.road.camera_height - points[:, 1] if scene.road else np.ones(len(points))
    u, v = place(points[:, ::2]).astype(np.int32).T
    shown = np.flatnonzero((u >= 0) & (u < size[0]) & (v >= 0) & (v < size[1]) & (height < 2.5))
    shown = shown[np.argsort((10 * height[shown]).astype(np.int16), kind="stable")]  # the highest is drawn last
    panel[v[shown], u[shown]] = cloud.colors[::every][shown] * np.float32(0.75) + 40

    step = next(step for step in (0.25, 0.5, 1, 2, 5, 10) if far_m / step <= 6)
    for metres in np.arange(step, far_m + step / 2, step):
        cv2.circle(panel, origin.astype(int).tolist(), round(metres * px_per_m), _RING, 1, cv2.LINE_AA)
        rise = np.sqrt(max((metres * px_per_m) ** 2 - (size[0] / 2 - 28) ** 2, 0))
        text(panel, f"{metres:g} m", (max(4, origin[0] - metres * px_per_m - 44), origin[1] - rise - 18), 13, FAINT)
    if scene.clear_ahead:
        half, ahead = scene.corridor.width / 2, scene.clear_ahead
        outline = place(np.array([(-half, 0), (-half, ahead), (half, ahead), (half, 0)]))
        tint(panel, outline, CLEAR, 0.28)
        lines(panel, outline[None, 1:3], CLEAR, 2)
    for box, corners in zip(scene.objects, scene.objects.corners(scene.camera_from_boxes), strict=True):
        outline = place((corners[:4] @ level)[:, ::2])
        tint(panel, outline, colour_of(box.label), 0.3)
        lines(panel, outline[None], colour_of(box.label), 2, closed=True)
        if box.label != "unknown":
            lines(panel, np.array([[outline.mean(0), outline[:2].mean(0)]]), colour_of(box.label))
    if scene.tracks:  # where each will be in half a second
        known = np.isfinite(scene.tracks.velocity[:, 0])
        ends = scene.objects.center[known, None] + scene.tracks.velocity[known, None] * [[0], [0.5]]
        lines(panel, place((ends @ level)[..., ::2]), TEXT)
    tint(panel, origin + [(0, -9), (7, 8), (-7, 8)], TEXT, 1.0)
    return panel
