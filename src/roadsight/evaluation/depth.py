"""Scoring disparity against a data set's truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from roadsight.errors import InputError, about
from roadsight.files import write_bytes
from roadsight.rig import Rig
from roadsight.sources.disparity_files import SUFFIXES, read_disparity
from roadsight.sources.frame import StereoFrame
from roadsight.sources.images import encode_image, read_image
from roadsight.sources.listing import files_by_stem

if TYPE_CHECKING:
    from roadsight.perception.pipeline import Pipeline

_TRUTH_FOLDERS = ("disp_noc_0", "disp_noc", "disparity", "disp_occ_0", "disp_occ")
_MIDDLEBURY_TRUTH = ("disp0GT.pfm", "disp0.pfm")
_PAPER_SIZE = (448, 160)
_RESAMPLES = 2000


@dataclass(frozen=True)
class DepthScores:
    """Means over frames. A pixel with truth and no estimate counts as an estimate of 0."""

    frames: int
    epe_px: float  # mean absolute error
    d1_percent: float  # the pixels that are wrong by over 3 px and over 5%, as KITTI has it
    rmse99_px: float  # without the worst 1%
    abs_rel: float | None  # this and the next are of depth, where both are finite, and need a calibration
    rmse_m: float | None
    intervals: dict[str, tuple[float, float]]  # 95%, by bootstrap over frames


def disparity_errors(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """EPE and D1 of one map."""
    error, wrong = _error_maps(estimate, truth)
    return float(np.nanmean(error)), 100 * float(wrong.sum() / np.isfinite(truth).sum())


def evaluate_depth(
    folder: Path,
    estimate: Callable[[str], np.ndarray],
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    rig_of: Callable[[str], Rig | None] = lambda _: None,
    paper: bool = False,
    maps: Path | None = None,
) -> DepthScores:
    """Score `estimate(frame name)` on each frame that has truth, on non-occluded pixels where the set marks them.

    With `paper`, only the strip of the paper's protocol counts. `maps` is a folder for pictures of the errors.
    """
    files, rows = _truth_files(folder), []
    for name in progress(list(files)):
        truth, mask = read_disparity(files[name]), files[name].with_name("mask0nocc.png")
        if mask.exists():
            truth[read_image(mask) != 255] = np.nan
        disparity, rig, size = estimate(name), rig_of(name), (truth.shape[1], truth.shape[0])
        with about(files[name]):
            if paper:
                strip = _paper_crop(size)[2]
                truth[:, : strip.start] = truth[:, strip.stop :] = np.nan
            rows.append(_figures(disparity, truth, rig and rig.for_images(*size)))
        if maps:
            _write_maps(*_error_maps(disparity, truth), maps, name)
    table, names = np.array(rows), ("epe_px", "d1_percent", "rmse99_px", "abs_rel", "rmse_m")
    resampled = table[np.random.default_rng(0).integers(len(table), size=(_RESAMPLES, len(table)))].mean(1)
    limits = zip(names, np.percentile(resampled, (2.5, 97.5), axis=0).T.round(3).tolist(), strict=True)
    intervals = {name: (low, high) for name, (low, high) in limits if np.isfinite(low)}
    epe, d1, rmse99, *metric = table.mean(0).round(3).tolist()
    abs_rel, rmse = (value if np.isfinite(value) else None for value in metric)
    return DepthScores(len(table), epe, d1, rmse99, abs_rel, rmse, intervals)


def paper_disparity(pipeline: Pipeline, frame: StereoFrame) -> np.ndarray:
    """The second paper's protocol: match the middle 448 columns of the pair at a height of 160, and enlarge that."""
    from roadsight.perception.disparity import resized_disparity

    assert frame.rig is not None
    height, width = frame.left.shape[:2]
    scaled, crop, _ = _paper_crop((width, height))
    rig = frame.rig.for_images(width, height).scaled(scaled[0] / width, scaled[1] / height, scaled)
    rig = replace(rig, camera=rig.camera.cropped(crop.start, 0), size=(crop.stop - crop.start, scaled[1]))
    left, right = (
        cv2.resize(view, scaled, interpolation=cv2.INTER_AREA)[:, crop] for view in (frame.left, frame.right)
    )
    small = np.pad(pipeline(left, right, rig).disparity, ((0, 0), (crop.start, scaled[0] - crop.stop)), "edge")
    return resized_disparity(small * np.float32(width / scaled[0]), (width, height))


def _paper_crop(size: tuple[int, int]) -> tuple[tuple[int, int], slice, slice]:
    """The reduced size, its columns that are kept, and the same columns at the full size."""
    width = round(size[0] * _PAPER_SIZE[1] / size[1])
    start = max(0, width - _PAPER_SIZE[0]) // 2
    stop = min(width, start + _PAPER_SIZE[0])
    return (width, _PAPER_SIZE[1]), slice(start, stop), slice(*(round(x * size[0] / width) for x in (start, stop)))


def _error_maps(estimate: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The absolute error, NaN where there is no truth, and the pixels that count in D1."""
    if estimate.shape != truth.shape:
        sizes = [f"{array.shape[1]}×{array.shape[0]}" for array in (estimate, truth)]
        raise InputError(f"the estimate is {sizes[0]} and the truth {sizes[1]}")
    if not (known := np.isfinite(truth)).any():
        raise InputError("the truth holds no values")
    error = np.where(known, np.abs(np.nan_to_num(estimate, posinf=0, neginf=0) - truth), np.nan)
    return error, (error > 3) & (error > 0.05 * truth)


def _figures(estimate: np.ndarray, truth: np.ndarray, rig: Rig | None) -> list[float]:
    figures, known = [*disparity_errors(estimate, truth)], np.isfinite(truth)
    errors = np.sort(_error_maps(estimate, truth)[0][known])
    figures.append(np.sqrt(np.mean(errors[: len(errors) - len(errors) // 100] ** 2)))
    depths = np.array([rig.depth_at(x[known].astype(float)) for x in (estimate, truth)]) if rig else np.zeros((2, 0))
    found, true = depths[:, np.isfinite(depths).all(0)]
    if not len(true):
        return [*figures, np.nan, np.nan]
    return [*figures, np.mean(np.abs(found - true) / true), np.sqrt(np.mean((found - true) ** 2))]


def _write_maps(error: np.ndarray, wrong: np.ndarray, folder: Path, name: str) -> None:
    from roadsight.plots import panels

    with panels(folder / f"{name}-error.png", 1, (12, 0.6 + 10.5 * error.shape[0] / error.shape[1])) as (axis,):
        image = axis.imshow(error, "viridis", vmin=0, vmax=np.nanpercentile(error, 99), interpolation="nearest")
        axis.set(facecolor="black", xticks=[], yticks=[])
        axis.figure.colorbar(image, label="error in px, clipped at the 99th percentile", pad=0.01)
    shown = np.where(wrong[..., None], (0, 255, 255), 70 * np.isfinite(error)[..., None])
    write_bytes(folder / f"{name}-d1.png", encode_image(shown.astype(np.uint8), ".png"))


def stored_estimates(folder: Path) -> Callable[[str], np.ndarray]:
    """Estimates from a folder of maps, or from the one that `roadsight run` wrote."""
    files = files_by_stem(folder / "disparity" if (folder / "disparity").is_dir() else folder, SUFFIXES)

    def estimate(name: str) -> np.ndarray:
        if name not in files:
            raise InputError(f"{folder}: there is no disparity map for {name}")
        return read_disparity(files[name])

    return estimate


def _truth_files(folder: Path) -> dict[str, Path]:
    for name in _MIDDLEBURY_TRUTH:
        if (folder / name).exists():
            return {"im0": folder / name}
        if scenes := sorted(folder.glob(f"*/{name}")):
            return {path.parent.name: path for path in scenes}
    inner = next((folder / name for name in _TRUTH_FOLDERS if (folder / name).is_dir()), folder)
    if not (files := files_by_stem(inner, SUFFIXES)):
        raise InputError(f"{folder}: no true disparity was found, here or in {', '.join(_TRUTH_FOLDERS)}")
    return files
