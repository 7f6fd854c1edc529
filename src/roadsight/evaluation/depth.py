"""Scoring disparity against a data set's truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsight.errors import InputError, about
from roadsight.sources.disparity_files import SUFFIXES, read_disparity
from roadsight.sources.images import read_image
from roadsight.sources.listing import files_by_stem

_TRUTH_FOLDERS = ("disp_noc_0", "disp_noc", "disparity", "disp_occ_0", "disp_occ")
_MIDDLEBURY_TRUTH = ("disp0GT.pfm", "disp0.pfm")


@dataclass(frozen=True)
class DepthScores:
    """Means over frames. A pixel with truth and no estimate counts as an estimate of 0."""

    frames: int
    epe_px: float  # mean absolute error
    d1_percent: float  # the pixels that are wrong by over 3 px and over 5%, as KITTI has it


def disparity_errors(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """EPE and D1 of one map."""
    if estimate.shape != truth.shape:
        sizes = [f"{array.shape[1]}×{array.shape[0]}" for array in (estimate, truth)]
        raise InputError(f"the estimate is {sizes[0]} and the truth {sizes[1]}")
    known = np.isfinite(truth)
    if not known.any():
        raise InputError("the truth holds no values")
    error = np.abs(np.nan_to_num(estimate[known]) - truth[known])
    return float(error.mean()), 100 * float(np.mean((error > 3) & (error > 0.05 * truth[known])))


def evaluate_depth(
    folder: Path, estimate: Callable[[str], np.ndarray], progress: Callable[[Sequence[str]], Iterable[str]] = iter
) -> DepthScores:
    """Score `estimate(frame name)` on each frame that has truth, on non-occluded pixels where the set marks them."""
    files, errors = _truth_files(folder), []
    for name in progress(list(files)):
        truth, mask = read_disparity(files[name]), files[name].with_name("mask0nocc.png")
        if mask.exists():
            truth[read_image(mask) != 255] = np.nan
        disparity = estimate(name)
        with about(files[name]):
            errors.append(disparity_errors(disparity, truth))
    epe, d1 = np.mean(errors, axis=0).round(3).tolist()
    return DepthScores(len(errors), epe, d1)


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
