"""The picture of a scene: boxes on the image, depth in colour, and a view from above."""

from collections import Counter

import cv2
import numpy as np

from roadsight.geometry import Camera
from roadsight.geometry.boxes import EDGES
from roadsight.outputs.above import draw_above
from roadsight.outputs.drawing import ALARM, BACKGROUND, CLEAR, FAINT, colour_of, lettering, lines, text, tint
from roadsight.perception.scene import Scene
from roadsight.sources.images import rgb

_PANEL = (1242, 540)  # the most that the image may take up
_LEAST_PANEL = (560, 200)
_ABOVE_WIDTH, _GAP, _HEADER = 400, 8, 48
_NEAR_M = 0.1
_SOON_S = 5.0
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[..., ::-1].copy()


def draw_picture(scene: Scene) -> np.ndarray:
    """An RGB image."""
    height, width = scene.disparity.shape
    scale = min(_PANEL[0] / width, _PANEL[1] / height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    scene = scene.at_size(size)
    camera, image, depth = scene.rig.camera, rgb(scene.left).copy(), scene.depth
    far_m = _usable_range(scene, depth)

    column, row = (int(side) + _GAP for side in np.maximum(size, _LEAST_PANEL))
    picture = np.empty((_HEADER + 2 * row, column + _ABOVE_WIDTH + 2 * _GAP, 3), np.uint8)
    cv2.rectangle(picture, (0, 0), picture.shape[1::-1], BACKGROUND, -1)
    picture[_HEADER:-_GAP, -_ABOVE_WIDTH - _GAP : -_GAP] = draw_above(scene, (_ABOVE_WIDTH, 2 * row - _GAP), far_m)
    picture[_HEADER + row :, _GAP:][: size[1], : size[0]] = _depth_panel(depth, far_m)
    _draw_corridor(image, depth, camera, scene)
    _draw_boxes(image, camera, scene)
    picture[_HEADER:, _GAP:][: size[1], : size[0]] = image
    _draw_header(picture, scene)
    return picture


def _usable_range(scene: Scene, depth: np.ndarray) -> float:
    """A round distance that takes in most of what this rig can range."""
    sample = depth[::8, ::8]
    limit = scene.rig.camera.fx * scene.rig.baseline_m / 7
    sample = sample[sample < 4 * limit]
    wanted = min(limit, 1.5 * np.percentile(sample, 97)) if sample.size else limit
    return next((step for step in (1, 2, 4, 6, 10, 15, 20, 30, 40, 50) if step >= 0.85 * wanted), 60)


def _draw_header(picture: np.ndarray, scene: Scene) -> None:
    if scene.status == "blind":
        text(picture, "Blind: the cameras show nothing usable", (_GAP, 10), 21, ALARM)
        return
    left = (
        text(picture, f"Clear ahead {scene.clear_ahead:.1f} m", (_GAP, 10), 21, CLEAR if scene.clear_ahead else ALARM)
        + 14
    )
    for label, count in Counter(scene.objects.label.tolist()).most_common():
        left = text(picture, f"{count} {label}{'s' * (count > 1)}", (left + 8, 14), 17, colour_of(label))


def _depth_panel(depth: np.ndarray, far_m: float) -> np.ndarray:
    """Colour follows the log of depth, from a sixteenth of `far_m` to twice it."""

    def level(metres: np.ndarray) -> np.ndarray:
        return np.clip(np.log2(2 * far_m / np.fmin(metres, 1e6)) * 51, 0, 255)

    panel = cv2.applyColorMap(level(depth).astype(np.uint8), _COLOURS)
    if panel.shape[1] > 300 and panel.shape[0] > 60:
        legend = panel[-46:, :290]
        legend[:] = BACKGROUND
        legend[8:18, 14:270] = _COLOURS[::-1, 0]
        for metres in (far_m / 10, far_m / 5, far_m / 2, far_m):
            at = 269 - level(np.array(metres))
            legend[18:22, int(at)] = FAINT
            text(legend, f"{metres:g} m", (at - 18, 23), 13)
    return panel


def _draw_corridor(image: np.ndarray, depth: np.ndarray, camera: Camera, scene: Scene) -> None:
    """Tint the road that is clear."""
    if scene.road is None or not scene.clear_ahead:
        return
    v, u = np.ogrid[: depth.shape[0], : depth.shape[1]]
    x, y, z = (
        np.minimum(depth, 1e4) * ((a * u).astype(np.float32) + (b * v + c).astype(np.float32))
        for a, b, c in scene.road.camera_from_level.T @ np.linalg.inv(camera.matrix)
    )
    clear = (
        (np.abs(x) < scene.corridor.width / 2) & (z < scene.clear_ahead - 0.1) & (y > 0.5 * scene.road.camera_height)
    )
    green = cv2.transform(image, np.column_stack([0.72 * np.eye(3), 0.28 * np.array(CLEAR)]))
    cv2.copyTo(green, clear.view(np.uint8), image)


def _draw_boxes(image: np.ndarray, camera: Camera, scene: Scene) -> None:
    order = np.argsort(-scene.objects.center[:, 2])
    boxes = scene.objects[order]
    corners = boxes.corners(scene.camera_from_boxes)
    pixels = camera.project(np.maximum(corners, (-np.inf, -np.inf, _NEAR_M)))
    for box, outline in zip(boxes, pixels, strict=True):
        tint(image, cv2.convexHull(outline.astype(np.float32))[:, 0], colour_of(box.label), 0.1)
        lines(image, outline[np.array(EDGES)], colour_of(box.label), 2 if np.ptp(outline[:, 1]) > 70 else 1)
    tags: list[tuple[str, str, np.ndarray]] = []
    to_collision = scene.tracks.time_to_collision[order] if scene.tracks else np.full(len(boxes), np.nan)
    for box, outline, seconds in reversed(list(zip(boxes, pixels, to_collision, strict=True))):  # near ones go first
        words = f"{box.label} {box.center[2]:.1f} m" + (f", {seconds:.1f} s to impact" if seconds < _SOON_S else "")
        extent = np.array(lettering(words, 14).shape[1::-1])
        top = np.clip([outline[:, 0].mean(), outline[:, 1].min()], 0, image.shape[1::-1])
        at = np.clip(top - (extent[0] / 2, extent[1] + 3), 0, np.maximum(np.subtract(image.shape[1::-1], extent), 0))
        while any(np.all((at < taken[2:] + 2) & (taken[:2] < at + extent + 2)) for _, _, taken in tags):
            at[1] -= 6
        if at[1] >= 0:
            lines(image, np.array([[top, (top[0], at[1] + extent[1])]]), colour_of(box.label))
            tags.append((words, box.label, np.concatenate([at, at + extent])))
    for words, label, place in tags:
        text(image, words, place[:2], 14, BACKGROUND, colour_of(label))
