"""Pairs with rendered obstacles, put through the matcher: the samples of the foreground branch and of the fitter."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from roadsight.files import replacing
from roadsight.geometry import Boxes, Camera
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.perception.canvas import Canvas
from roadsight.perception.ground import fit_road
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import Match, Matcher, match
from roadsight.perception.patches import CHANNELS, OFFSET, QUALITY, SIDE, Patches
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.relief import relief
from roadsight.perception.sgbm import SemiGlobalMatcher
from roadsight.perception.views import Views, working_size
from roadsight.perception.volume import LearnedMatcher
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import ModelFile
from roadsight.sources.images import as_pair, grey, rgb
from roadsight.sources.labels import format_labels
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.obstacles import Props
from roadsight.training.data.frames import Frame
from roadsight.training.data.inserted import model_labels, seen_ground
from roadsight.training.data.photometric import degraded, exposed


def write_reliefs(
    folder: Path, frames: Sequence[Frame], copies: int, model: Path, library: Sequence[Mesh], seed: int
) -> None:
    """`copies` samples of each frame, each with other obstacles. Frames without labels are labelled by `model`."""
    pipeline, engine = Pipeline(model=model), Engine(ModelFile(model))
    for index, frame in enumerate(frames):
        path = folder / f"{frame.name}.npz"
        if path.exists():
            continue
        rng = np.random.default_rng([seed, index])
        pair = as_pair(frame.left, frame.right)
        scene = pipeline(*pair, frame.rig)
        present = model_labels(scene.candidates) if frame.boxes is None else frame.boxes
        samples: dict[str, Any] = {}
        patches = []
        for copy in range(copies):
            views = [rgb(view).copy() for view in pair]
            count, spots = int(rng.integers(3, 9)), seen_ground(scene, rng)
            boxes, props = present, Props(library)
            for places, most, kind, half_hidden in (
                (spots, 3, props, True),
                (spots, count, props, False),
                (spots[spots[:, 2] < 26], 3, Props(library, low=True), False),
            ):
                added = insert_obstacles(views, scene.rig, places, boxes, most, rng, kind, scene.depth, half_hidden)
                boxes = Boxes.join([boxes, added])
            matcher = SemiGlobalMatcher() if rng.random() < 0.15 else LearnedMatcher(engine)
            matched = _matched(views, scene.rig, matcher, rng)
            road, focal_px = fit_road(matched), engine.model.preset["focal_px"] * np.exp(rng.uniform(-0.25, 0.08))
            canvas = Canvas.for_detection(matched.rig.camera, matched.left.shape[::-1], road, focal_px)  # type: ignore[arg-type]
            boxes = _on_canvas(boxes, scene.rig.camera, canvas)
            samples[f"relief{copy}"], samples[f"camera{copy}"] = relief(matched, road, canvas), [*canvas.camera]
            samples[f"labels{copy}"] = format_labels(boxes)
            patches.append(_patches(boxes, canvas, matched, rng))
        samples["patches"], samples["answers"] = (np.concatenate(column) for column in zip(*patches, strict=True))
        with replacing(path) as file:
            np.savez(file, **samples)


def _matched(pair: Sequence[np.ndarray], rig: Rig, matcher: Matcher, rng: np.random.Generator) -> Match:
    left, right = np.split(degraded(np.vstack([exposed(grey(view), rng, 0.3) for view in pair]), rng), 2)
    views = Views.of(
        left, right, rig, working_size(left.shape[::-1], left.size * float(rng.choice([1, 1, 1, 1, 1, 1, 0.7, 0.45])))
    )
    return match(views, matcher, find_landmarks(views))


def _on_canvas(boxes: Boxes, camera: Camera, canvas: Canvas) -> Boxes:
    corners = camera.unproject(boxes.box2d[:, ::2], boxes.box2d[:, 1::2]) @ canvas.camera_from_canvas
    box2d = canvas.camera.project(corners).reshape(-1, 4)
    return replace(boxes, box2d=box2d, center=boxes.center @ canvas.camera_from_canvas)


def _patches(boxes: Boxes, canvas: Canvas, matched: Match, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The fitter's samples, cut as loosely as the detector will: two of each obstacle, and some of road users."""
    repeats = np.where(boxes.label == UNKNOWN, 2, (boxes.label != DONT_CARE) & (rng.random(len(boxes)) < 0.1))
    boxes = boxes[np.repeat(np.arange(len(boxes)), repeats)]
    if not len(boxes):
        return np.zeros((0, SIDE, SIDE, CHANNELS), np.uint8), np.zeros((0, QUALITY))
    spread = 0.5 + 0.04 * np.tile(np.abs(boxes.box2d[:, 2:] - boxes.box2d[:, :2]), 2)
    spread *= rng.uniform(0.5, 1.7, (len(boxes), 1))
    patches = Patches.cut(boxes.box2d + rng.normal(0, spread), canvas, matched)
    near, faces = patches.origin[:, 2], patches.hidden_faces(patches.encode(boxes))
    if np.any(again := np.isfinite(faces) & (rng.random(len(boxes)) < 0.5)):  # as cut after a first, rough fit
        near = np.where(again, near + (faces - near) * rng.lognormal(-0.08, 0.3, len(boxes)), near)
        patches = Patches.cut(patches.box2d, canvas, matched, near)
    answers = patches.encode(boxes)
    found = np.abs(answers[:, OFFSET]).max(1) < 6
    return patches.pixels[found], answers[found]
