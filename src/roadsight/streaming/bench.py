"""Timing a pipeline stage by stage, beside OpenCV's default SGBM."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.perception.pipeline import Pipeline
from roadsight.sources.frame import StereoFrame
from roadsight.sources.images import grey


@dataclass(frozen=True)
class Timings:
    """Median milliseconds for a frame."""

    stages: dict[str, float]
    networks: dict[str, float]  # within those stages
    scene: float
    clean_cloud: float  # on top of the scene
    sgbm: float  # for depth alone, on the same pair


def default_sgbm(left: np.ndarray, right: np.ndarray) -> Callable[[], object]:
    """The peer that speed is stated against, ready to run on this pair."""
    matcher, views = cv2.StereoSGBM.create(numDisparities=128, blockSize=5, P1=200, P2=1600), (grey(left), grey(right))
    return lambda: matcher.compute(*views)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def bench(pipeline: Pipeline, frames: Sequence[StereoFrame], repeats: int = 20) -> Timings:
    """The frames are taken in turn, after a round that prepares the networks. The peer runs between them."""
    for frame in frames:
        pipeline(frame.left, frame.right, frame.rig).cloud(clean=True)
    stages: defaultdict[str, list[float]] = defaultdict(list)
    networks: defaultdict[str, list[float]] = defaultdict(list)
    totals = []
    for turn in range(repeats):
        frame = frames[turn % len(frames)]
        scene = pipeline(frame.left, frame.right, frame.rig)
        if scene.status == "ok":
            for times, seconds in ((stages, scene.seconds), (networks, scene.network_seconds)):
                for name, spent in seconds.items():
                    times[name].append(1000 * spent)
            cloud = milliseconds(lambda: scene.cloud(clean=True))  # noqa: B023
            wide = frame.left.shape[1] > 140  # SGBM needs more columns than levels
            peer = milliseconds(default_sgbm(frame.left, frame.right)) if wide else 0.0
            totals.append((1000 * sum(scene.seconds.values()), cloud, peer))
    if not totals:
        raise InputError("every frame is blind, so there is nothing to time. Give pairs that show a scene")
    medians = [{name: round(float(np.median(x)), 2) for name, x in times.items()} for times in (stages, networks)]
    return Timings(medians[0], medians[1], *np.median(totals, axis=0).round(2).tolist())
