"""A lens or a rig from views of a board."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from roadsight.calibration.adjustment import Adjustment, adjusted, first_guess
from roadsight.calibration.board import Board
from roadsight.errors import InputError
from roadsight.geometry.lens import LensModel
from roadsight.rig import Rig
from roadsight.rig.optics import Optics
from roadsight.rig.rectification import row_errors_px

MOST_VIEWS = 40
LEAST_VIEWS = 6
_FOLDS = 4
_MOVED_RATIO = 2.0
_FISHEYE_MUST_GAIN = 0.9  # pinhole is what other tools expect, so it wins a tie
_MOST_RMS_PX = 2.0  # for each 1,000 px of width
_MOST_FOCAL_SPREAD = 0.03
_PLACES = [f"{row} {column}".strip() or "middle" for row in ("top", "", "bottom") for column in ("left", "", "right")]


@dataclass(frozen=True, eq=False)
class Sightings:
    """The board's corners in the views where every camera found it."""

    board: Board
    size: tuple[int, int]
    names: list[str]
    corners: np.ndarray  # (views, cameras, points, 2)
    missed: list[str]  # the views where one did not


@dataclass(frozen=True, eq=False)
class BoardCalibration:
    fit: Adjustment
    sightings: Sightings  # that were used
    dropped: list[str]  # the views that did not fit the others
    moved: list[str]  # the views that served each lens, but not the pose between them
    rms_px: float
    held_out_px: dict[LensModel, float]  # for each model tried: the same, on views that were left out of the fit
    row_error_px: float | None  # mean, in the rectified views, on views that were left out; None for one lens

    @property
    def rig(self) -> Rig:
        return Rig.of(_optics(self.fit), self.sightings.size)

    @property
    def views(self) -> int:
        return len(set(self.sightings.names))

    @property
    def summary(self) -> list[str]:
        lens, sightings = self.fit.lenses[0], self.sightings
        tried = ", ".join(f"{error:.2f} px as {model}" for model, error in self.held_out_px.items())
        lines = [
            f"A {lens.model} lens with fx {lens.camera.fx:.1f} px fits the corners to {self.rms_px:.2f} px.",
            f"On views left out of the fit: {tried}.",
            f"Used {self.views} views. Left out: {len(sightings.missed)} with no board, {len(self.dropped)} bad.",
        ]
        if self.row_error_px is not None:
            lines.insert(0, f"The baseline is {self.rig.baseline_m:.4f} m.")
            lines.append(f"Rows agree to {self.row_error_px:.2f} px on pairs left out of the fit.")
        if self.moved:
            lines.append(f"In {len(self.moved)} the board moved between the exposures: they serve the lenses only.")
        return lines

    @property
    def advice(self) -> list[str]:
        """Which views would improve it."""
        advice, corners = [], self.sightings.corners
        for camera, side in enumerate(("left image", "right image") if corners.shape[1] == 2 else ("image",)):
            u, v = corners[:, camera].reshape(-1, 2).T
            # The outer quarters count as edges, since that is where distortion is settled.
            edges = [np.array([0, 0.25, 0.75, 1]) * extent for extent in self.sightings.size[::-1]]
            bare = np.flatnonzero(np.histogram2d(v[np.isfinite(v)], u[np.isfinite(u)], edges)[0] < 4)
            if len(bare):
                advice.append(
                    f"Add views with the board at the {', '.join(_PLACES[place] for place in bare)} of the {side}."
                )
        poses = self.fit.left_from_boards
        facing = np.sum(Rotation.from_rotvec(poses[:, :3]).apply((0, 0, 1)) * poses[:, 3:], 1) / np.linalg.norm(
            poses[:, 3:], axis=1
        )
        if np.sum(np.abs(facing) < np.cos(np.radians(25))) < 4:
            advice.append("Add views with the board tilted by about 30 degrees, each way.")
        return advice


def sight(views: Iterable[tuple[str, Sequence[np.ndarray]]], board: Board) -> Sightings:
    """Find the board in named views, each of one image or of a left and a right."""
    names, found, missed, size = [], [], [], None
    with ThreadPoolExecutor(2) as threads:
        for name, images in views:
            for image in images:
                size = size or (image.shape[1], image.shape[0])
                if image.shape[1::-1] != size:
                    raise InputError(
                        f"view {name} is {image.shape[1]}×{image.shape[0]}, and others {size[0]}×{size[1]}"
                    )
            corners = list(threads.map(board.find, images))
            if any(np.isnan(view).all() for view in corners):
                missed.append(name)
            else:
                names.append(name)
                found.append([board.ordered_like(view, corners[0]) for view in corners])
    if len(found) < LEAST_VIEWS or size is None:
        counted = "squares" if board.dictionary else "inner corners, one fewer each way than squares"
        raise InputError(
            f"the board was found in {len(found)} of {len(found) + len(missed)} views, and {LEAST_VIEWS} are needed. "
            f"Check that --board counts {counted}, and take more views with all of it sharp in every camera"
        )
    chosen = np.unique(np.linspace(0, len(found) - 1, MOST_VIEWS).round().astype(int))
    return Sightings(board, size, [names[index] for index in chosen], np.array(found)[chosen], missed)


@threadpool_limits.wrap(1)  # on matrices this small, NumPy's and SciPy's threads only fight each other
def calibrate(sightings: Sightings, models: Sequence[LensModel] = ("pinhole", "fisheye")) -> BoardCalibration:
    """Drop the views that no model explains, and choose the model that best predicts views it has not seen."""
    points, corners, names = sightings.board.points, sightings.corners, np.array(sightings.names)
    fits = {model: adjusted(first_guess(corners, points, model, sightings.size), corners, points) for model in models}
    best = min(fits.values(), key=lambda fit: float(np.median(_view_errors(fit, corners, points))))
    good, still = _sort_views(best, corners, points)
    if still.sum() < LEAST_VIEWS:
        raise InputError(
            f"only {still.sum()} views agree with each other, and {LEAST_VIEWS} are needed. Take more, with the board "
            "held still"
        )
    source, corners = _unpaired(corners, still, good & ~still)
    fits = {model: adjusted(fit.of_views(source), corners, points) for model, fit in fits.items()}
    folds = {model: _cross_validated(fit, corners, points, source) for model, fit in fits.items()}
    held_out = {m: float(_rms(np.concatenate([fit.residuals(seen, points) for fit, seen in folds[m]]))) for m in models}
    model = min(models, key=lambda model: held_out[model] / (_FISHEYE_MUST_GAIN if model == "fisheye" else 1))
    fit, rms = fits[model], float(_rms(fits[model].residuals(corners, points)))
    if rms > _MOST_RMS_PX * max(1, sightings.size[0] / 1000):
        raise InputError(f"the corners are {rms:.1f} px from the best fit. Check that the board is flat and held still")
    if fit.focal_spread > _MOST_FOCAL_SPREAD:
        raise InputError("the views are too alike to fix the focal length. Add some with the board near and tilted")

    row_error = None
    if corners.shape[1] == 2:
        rows = [row_errors_px(_optics(part), *_in_both(seen)) for part, seen in folds[model]]
        row_error = float(np.nanmean(np.abs(np.concatenate(rows))))
    used = replace(sightings, names=names[source].tolist(), corners=corners)
    return BoardCalibration(fit, used, names[~good].tolist(), names[good & ~still].tolist(), rms, held_out, row_error)


def _sort_views(fit: Adjustment, corners: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The views whose corners are good, and of those the ones where the board stood still between the two exposures.

    A board that moved fits each image alone much better than it fits the pair.
    """
    everything = np.ones(len(corners), bool)
    source, single = _unpaired(corners, ~everything, everything)
    alone = (
        _view_errors(adjusted(fit.of_views(source), single, points), single, points).reshape(-1, len(corners)).max(0)
    )
    good = alone < max(0.5, 3 * np.median(alone))
    still, limit = good.copy(), max(0.3, _MOVED_RATIO * np.median(alone))
    while corners.shape[1] == 2 and still.sum() > max(LEAST_VIEWS, good.sum() / 2):
        source, mixed = _unpaired(corners, still, good & ~still)
        errors = _view_errors(adjusted(fit.of_views(source), mixed, points), mixed, points)[: still.sum()]
        if errors.max() < limit:
            break
        still[source[errors.argmax()]] = False
    return good, still


def _unpaired(corners: np.ndarray, paired: np.ndarray, split: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `paired` views, and then each of the `split` ones once for each camera; and where each came from."""
    cameras = corners.shape[1]
    singles = [np.where(own[:, None, None], corners[split], np.nan) for own in np.eye(cameras, dtype=bool)]
    source = np.concatenate([np.flatnonzero(paired), np.tile(np.flatnonzero(split), cameras)])
    return source, np.concatenate([corners[paired], *singles])


def _view_errors(fit: Adjustment, corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    return _rms(fit.residuals(corners, points), (1, 2, 3))


def _cross_validated(
    fit: Adjustment, corners: np.ndarray, points: np.ndarray, source: np.ndarray
) -> list[tuple[Adjustment, np.ndarray]]:
    """For each fold: the lenses fitted without its views, with those views' board poses, and their corners."""
    folds, order = [], {view: rank for rank, view in enumerate(dict.fromkeys(source))}
    for fold in range(_FOLDS):
        out = np.array([order[view] % _FOLDS == fold for view in source])
        part = adjusted(fit.of_views(~out), corners[~out], points)
        start = replace(part, left_from_boards=fit.left_from_boards[out])
        folds.append((adjusted(start, corners[out], points, boards_only=True), corners[out]))
    return folds


def _in_both(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shared = np.isfinite(corners).all((1, 3))
    return corners[:, 0][shared], corners[:, 1][shared]


def _optics(fit: Adjustment) -> Optics:
    pose = fit.right_from_left.tolist()
    return Optics(fit.lenses[0], fit.lenses[1], tuple(pose[:3]), tuple(pose[3:]))


def _rms(residuals: np.ndarray, axis: tuple[int, ...] | None = None) -> np.ndarray:
    return np.sqrt(2 * np.nanmean(residuals**2, axis=axis))
