"""Fitting a rig's disparity correction to distances that were measured some other way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.perception.pipeline import Pipeline
from roadsight.rig import Rig
from roadsight.rig.rectification import rectification
from roadsight.sources.frame import StereoFrame

_BINS = 12
_LEAST_SAMPLES = 3
_MOST_SHARE = 0.02  # of the focal length: more is no drift, but a wrong unit or calibration


@dataclass(frozen=True)
class Refinement:
    rig: Rig
    samples: int
    before_px: float  # median disparity error at the samples, without any correction and with the new one
    after_px: float


def refine(frames: Iterable[StereoFrame], truth: Callable[[StereoFrame], np.ndarray], pipeline: Pipeline) -> Refinement:
    """`truth` gives points (N, 3) in the left camera's frame, before any rectification of ours, or none for a frame."""
    samples, rig = [np.zeros((0, 2))], None
    for frame in frames:
        assert frame.rig
        if not len(points := truth(frame)):
            continue
        rig = frame.rig.for_images(frame.left.shape[1], frame.left.shape[0])
        scene = pipeline(frame.left, frame.right, rig.uncorrected())
        if scene.rig.size != rectification(rig).rig.size:  # the pipeline found that the images were rectified already
            rig = rig.modes[0]
        known = visible_disparity(points @ rectification(rig).rectified_from_left.T, scene.rig)
        v, u = np.nonzero(np.isfinite(known) & scene.seen)
        camera = scene.rig.camera
        samples.append(np.column_stack([u - camera.cx, known[v, u] - scene.disparity[v, u]]) / camera.fx)
        focal = camera.fx
    slope, shortfall = np.concatenate(samples).T
    if rig is None or len(slope) < _LEAST_SAMPLES:
        raise InputError(f"{len(slope)} measured points lie on what both cameras see, and {_LEAST_SAMPLES} are needed")
    correction = _fit(slope, shortfall)
    after = np.median(np.abs(shortfall - np.polynomial.polynomial.polyval(slope, correction)))
    if abs(correction[0]) > _MOST_SHARE or after > _MOST_SHARE / 8:
        raise InputError(
            "the measurements and the cameras disagree by too much for a correction. Check the units, the baseline "
            "and the LiDAR's pose"
        )
    rig = replace(rig, correction=tuple(correction.tolist()), modes=())
    return Refinement(rig, len(slope), focal * float(np.median(np.abs(shortfall))), focal * float(after))


def visible_disparity(points: np.ndarray, rig: Rig) -> np.ndarray:
    """A map of the disparity of points (N, 3) in a rectified rig's frame, NaN where there is none."""
    assert rig.size is not None
    points = points[points[:, 2] > rig.baseline_m]
    u, v = np.rint(rig.camera.project(points)).astype(int).T
    inside = (u >= 0) & (u < rig.size[0]) & (v >= 0) & (v < rig.size[1])
    nearness = np.zeros(rig.size[::-1], np.float32)
    np.maximum.at(nearness, (v[inside], u[inside]), rig.camera.fx * rig.baseline_m / points[inside, 2])
    # A scanner sits apart from the camera, so it sees past edges: drop what lies behind a neighbour.
    hidden = cv2.dilate(nearness, np.ones((7, 7), np.uint8)) > 1.08 * nearness + 2
    return np.where((nearness > 0) & ~hidden, nearness - np.float32(rig.disparity_offset_px), np.float32(np.nan))


def _fit(slope: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """A parabola through the medians of groups of columns; or a constant, where the samples are few or bunched."""
    if len(slope) < 9 or np.ptp(slope) < 0.5:
        return np.array([np.median(shortfall)])
    groups = np.array_split(np.argsort(slope), min(_BINS, len(slope) // 3))
    medians = np.array([(np.median(slope[group]), np.median(shortfall[group])) for group in groups])
    return np.polynomial.polynomial.polyfit(medians[:, 0], medians[:, 1], 2)
