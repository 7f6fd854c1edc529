"""Copies of real frames with rendered things on their road, in KITTI's object layout. This needs no PyTorch."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from roadsight.errors import InputError, about
from roadsight.files import write_bytes
from roadsight.geometry import Boxes
from roadsight.geometry.boxes import CLASSES, DONT_CARE, UNKNOWN
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.scene import Scene
from roadsight.sources.images import as_image, encode_image, rgb
from roadsight.sources.labels import format_labels
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.obstacles import Props
from roadsight.training.data.frames import Frame
from roadsight.training.data.labelled import fitted_rig

_SURE, _UNSURE = 0.4, 0.12  # model labels between these scores are left out of the loss


def write_inserted(folder: Path, frames: Iterable[Frame], props: Props, copies: int, count: int, seed: int) -> int:
    """Write NAME+0, NAME+1 and so on, each with up to `count` things, and return how many were placed.

    A frame keeps its labels. A pair that has none is model-labelled.
    """
    pipeline, placed = Pipeline(), 0
    for index, frame in enumerate(frames):
        paired, rng = frame.right.exists(), np.random.default_rng([seed, index])
        rig, scene = fitted_rig(frame, paired), None
        images = [rgb(as_image(path)) for path in (frame.left, frame.right)[: 1 + paired]]
        if paired:
            with about(frame.left):
                scene = pipeline(images[0], images[1], rig)
        present, lines = frame.boxes, "".join(f"{line}\n" for line in frame.lines)
        if present is None:
            if scene is None:
                raise InputError(f"{frame.left}: with neither labels nor a right view, its road cannot be found")
            present = model_labels(scene.candidates)
            lines = format_labels(present, rig.label_from_camera, as_truth=True)
        for copy in range(copies):
            views, name = [image.copy() for image in images], f"{frame.name}+{copy}"
            spots = seen_ground(scene, rng) if scene else usual_ground(present, rng)
            added = insert_obstacles(views, rig, spots, present, count, rng, props, scene.depth if scene else None)
            grey = [np.array_equal(image[..., 0], image[..., 2]) for image in images]
            labels = lines + format_labels(added, rig.label_from_camera, as_truth=True)
            write_bytes(folder / "calib" / f"{name}.txt", frame.calibration.read_bytes())
            write_bytes(folder / "label_2" / f"{name}.txt", labels.encode())
            for side in reversed(range(len(views))):  # the left image marks the frame as complete
                view = cv2.cvtColor(views[side], cv2.COLOR_RGB2GRAY) if grey[side] else views[side]
                write_bytes(folder / f"image_{side + 2}" / f"{name}.jpg", encode_image(view, ".jpg"))
            placed += len(added)
    return placed


def seen_ground(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Points (N, 3) of the ground that a scene shows, about evenly over its area."""
    if scene.road is None:
        return np.zeros((0, 3))
    points = scene.cloud().points[::37].astype(float)
    x, _, z = points.T
    farthest = min(38, scene.rig.camera.fx * scene.rig.baseline_m / 7)
    ground = (np.abs(scene.road.height_of(points)) < 0.1 + 0.004 * z) & (np.abs(x) < 6) & (z > 3) & (z < farthest)
    return points[ground & (rng.random(len(z)) < (z / farthest) ** 2.5)]


def usual_ground(labels: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Points (N, 3) at the level that the labelled things stand on, or else at that of a road under a car's roof."""
    near = labels[np.isin(labels.label, CLASSES) & (labels.center[:, 2] < 35)]
    ground = np.median(near.center[:, 1] + near.size[:, 2] / 2) if len(near) else 1.65
    return rng.uniform((-5, ground, 6), (5, ground, 30), (100, 3))


def model_labels(found: Boxes) -> Boxes:
    found = found[(found.score > _UNSURE) & (found.label != UNKNOWN)]
    return found.relabelled(np.where(found.score > _SURE, found.label, DONT_CARE))
