"""Average precision of boxes, by the rules of KITTI's object benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roadsight.geometry import Boxes
from roadsight.geometry.boxes import CLASSES, DONT_CARE, UNKNOWN
from roadsight.geometry.overlap import covered_2d, iou_2d, iou_bev_and_3d
from roadsight.sources.labels import Labels

METRICS = ("2d", "bev", "3d")
# Easy, moderate and hard: the least height in pixels, and the most occlusion and truncation.
_LEVELS = ((40, 0, 0.15), (25, 1, 0.3), (25, 2, 0.5))
_OVERLAPS = {"car": (0.7, 0.5), "van": (0.7, 0.5), "truck": (0.7, 0.5)}
_SMALL_OVERLAPS = (0.5, 0.25)
_LOOK_ALIKE = {"car": "van", "pedestrian": "person_sitting"}  # finding these is neither right nor wrong
_RECALL_STEPS = 40


@dataclass(frozen=True)
class Region:
    """The ground within `side_m` to either side and `ahead_m` ahead. What lies outside is neither right nor wrong."""

    side_m: float
    ahead_m: float
    beyond_m: float = -np.inf

    def holds(self, boxes: Boxes) -> np.ndarray:
        x, _, z = boxes.center.T
        return (np.abs(x) <= self.side_m) & (z <= self.ahead_m) & (z > self.beyond_m)


@dataclass(frozen=True)
class Scores:
    """`table[class][overlap][metric]["R40" or "R11"]` holds easy, moderate and hard, in per cent."""

    table: dict[str, Any]
    counts: dict[str, list[int]]  # of the labels that count at each difficulty
    precision: dict[tuple[str, str, str], np.ndarray]  # by class, overlap and metric: (3, 41), at recalls from 0 to 1

    def headline(self, metric: str) -> dict[str, float]:
        """Moderate AP at 40 recall points, by a name such as "Car AP3D 0.7"."""
        return {
            f"{name} AP{metric.upper()} {overlap}": metrics[metric]["R40"][1]
            for name, overlaps in self.table.items()
            for overlap, metrics in overlaps.items()
        }

    @property
    def notes(self) -> list[str]:
        return [
            f"{name} has {counts[1]} moderate labels. With 40 or fewer, AP at 40 recall points cannot reach 100."
            if counts[2]
            else f"{name} has no labels, so it is not scored."
            for name, counts in self.counts.items()
            if counts[1] <= _RECALL_STEPS
        ]


@dataclass(frozen=True, eq=False)
class _Frames:
    """Every frame's boxes end to end, and the pairs of a label and a result that overlap at all."""

    labels: Labels
    results: Labels
    pairs: np.ndarray  # (P, 2) indices into both, in the labels' order
    overlaps: dict[str, np.ndarray]  # (P,) for each metric
    unlabelled: np.ndarray  # the share of each result that a `dontcare` region covers


def score_boxes(
    frames: Sequence[tuple[Labels, Labels]],
    region: Region | None = None,
    metrics: Sequence[str] = METRICS,
    overlaps: Sequence[float] = (),
) -> Scores:
    """Score (labels, results) for each frame, at KITTI's overlaps for each class and at `overlaps`.

    With "2d" comes "aos", the average orientation similarity.
    """
    joined = _join(frames, spatial=set(metrics) != {"2d"})
    table: dict[str, Any] = {}
    counts, precision = {}, {}
    present = {*joined.labels.boxes.label.tolist(), *joined.results.boxes.label.tolist()}
    others = sorted(set(joined.results.boxes.label.tolist()) - {*CLASSES, UNKNOWN, DONT_CARE})
    for name in (name for name in (*CLASSES, UNKNOWN, *others) if name in present):
        roles = [_roles(joined, name, level, region) for level in _LEVELS]
        counts[name.capitalize()] = [int(np.sum(labels == 1)) for labels, _ in roles]
        if not counts[name.capitalize()][2]:
            continue
        for least in sorted({*_OVERLAPS.get(name, _SMALL_OVERLAPS), *overlaps}, reverse=True):
            entry = table.setdefault(name.capitalize(), {})[str(least)] = {}
            for metric in metrics:
                curves = np.array([_curves(joined, metric, least, *role) for role in roles])
                entry[metric] = _averages(curves[:, 0])
                precision[name.capitalize(), str(least), metric] = curves[:, 0]
                if metric == "2d":
                    entry["aos"] = _averages(curves[:, 1])
    return Scores(table, counts, precision)


def _averages(curves: np.ndarray) -> dict[str, list[float]]:
    return {
        "R40": (100 * curves[:, 1:].mean(1)).round(2).tolist(),
        "R11": (100 * curves[:, ::4].mean(1)).round(2).tolist(),
    }


def _join(frames: Sequence[tuple[Labels, Labels]], spatial: bool) -> _Frames:
    pairs, overlaps, unlabelled, start = [], [], [], np.zeros(2, int)
    for labels, results in frames:
        truth, found = labels.boxes, results.boxes
        regions = truth.label == DONT_CARE
        matrices = np.array([iou_2d(truth.box2d, found.box2d), *(iou_bev_and_3d(truth, found) if spatial else ())])
        rows, columns = np.nonzero((matrices > 0.1).any(0) & ~regions[:, None])
        pairs.append(np.column_stack([rows, columns]) + start)
        overlaps.append(matrices[:, rows, columns])
        unlabelled.append(covered_2d(found.box2d, truth.box2d[regions]).max(1, initial=0))
        start += len(truth), len(found)
    labels, results = (Labels.join(side) for side in zip(*frames, strict=True))
    by_metric = dict(zip(METRICS, np.concatenate(overlaps, axis=1), strict=False))
    return _Frames(labels, results, np.concatenate(pairs), by_metric, np.concatenate(unlabelled))


def _roles(frames: _Frames, name: str, level: tuple[int, int, float], region: Region | None) -> tuple[np.ndarray, ...]:
    """For each label and result: 1 if it counts, 0 if it may be matched but does not count, -1 if it takes no part."""
    least_px, occlusion, truncation = level
    truth, found = frames.labels.boxes, frames.results.boxes
    counted = (frames.labels.occlusion <= occlusion) & (frames.labels.truncation <= truncation)
    counted &= truth.box2d[:, 3] - truth.box2d[:, 1] > least_px
    results = np.where(found.label == name, 1, -1)
    if region:
        counted &= region.holds(truth)
        results[(results == 1) & ~region.holds(found)] = 2  # right if it finds a label that counts, but never wrong
    results[np.abs(found.box2d[:, 3] - found.box2d[:, 1]) < least_px] = 0
    return np.where(truth.label == name, counted, np.where(truth.label == _LOOK_ALIKE.get(name, ""), 0, -1)), results


def _curves(frames: _Frames, metric: str, least: float, labels: np.ndarray, results: np.ndarray) -> np.ndarray:
    """Precision and orientation similarity (2, 41) at evenly spaced recalls."""
    close = (frames.overlaps[metric] > least) & (labels[frames.pairs[:, 0]] >= 0) & (results[frames.pairs[:, 1]] >= 0)
    (label, result), overlap = frames.pairs[close].T, frames.overlaps[metric][close]
    score = frames.results.boxes.score
    counted = (labels[label] == 1) & (results[result] > 0)

    matched = _assign(label, result, score[result], np.ones((len(label), 1), bool))[:, 0]
    thresholds = _thresholds(score[result[matched & counted]], int(np.sum(labels == 1)))
    matched = _assign(label, result, np.where(results[result] > 0, overlap, -1), score[result, None] >= thresholds)
    hits = matched & counted[:, None]

    # As in KITTI's evaluator, `dontcare` regions excuse results only in the image.
    liable = (results == 1) & ~((frames.unlabelled > least) & (metric == "2d"))
    wrong = np.sum(score[liable, None] >= thresholds, axis=0) - np.sum(matched & liable[result, None], axis=0)
    similarity = (1 + np.cos(frames.labels.alpha[label] - frames.results.alpha[result])) / 2
    curves = np.zeros((2, _RECALL_STEPS + 1))
    curves[:, : len(thresholds)] = np.array([hits.sum(0), similarity @ hits]) / np.maximum(hits.sum(0) + wrong, 1)
    return np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1]


def _assign(label: np.ndarray, result: np.ndarray, preference: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each label in turn takes the free result that it most prefers, for each column of `allowed` (pairs, T)."""
    matched = allowed.copy()
    contested = np.flatnonzero((np.bincount(label)[label] > 1) | (np.bincount(result)[result] > 1))
    # Bit t of each number stands for column t, so one pass settles them all.
    bits = 1 << np.arange(allowed.shape[1], dtype=np.int64)
    order = contested[np.lexsort((-preference[contested], label[contested]))]
    label_taken: dict[int, int] = {}
    result_taken: dict[int, int] = {}
    won = []
    for i, j, wanted in zip(
        label[order].tolist(), result[order].tolist(), (allowed[order] @ bits).tolist(), strict=True
    ):
        won.append(wanted & ~label_taken.get(i, 0) & ~result_taken.get(j, 0))
        label_taken[i], result_taken[j] = label_taken.get(i, 0) | won[-1], result_taken.get(j, 0) | won[-1]
    matched[order] = np.array(won, np.int64)[:, None] & bits > 0
    return matched


def _thresholds(scores: np.ndarray, labels: int) -> np.ndarray:
    """The scores of the hits that bring recall nearest to each step."""
    chosen, target = [], 0.0
    for rank, score in enumerate(np.sort(scores)[::-1].tolist(), 1):
        if rank == len(scores) or (rank + 1) / labels - target >= target - rank / labels:
            chosen.append(score)
            target += 1 / _RECALL_STEPS
    return np.array(chosen[: _RECALL_STEPS + 1])
