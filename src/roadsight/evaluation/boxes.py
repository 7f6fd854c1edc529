"""Scoring a folder of KITTI result files against one of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.evaluation.average_precision import Region, Scores, score_boxes
from roadsight.evaluation.open_set import OPEN_SET_OVERLAPS, with_unknowns
from roadsight.sources.labels import Labels, parse_labels, read_labels
from roadsight.sources.listing import files_by_stem, read_split

_BANDS_M = (0, 10, 20, 30, 40, 60)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Labels and results for each frame. With `known` classes, every other is scored as `Unknown`."""

    frames: Sequence[tuple[Labels, Labels]]
    missing: Sequence[str] = ()  # the frames that have labels but no result file, whose objects count as missed
    known: Sequence[str] = ()

    @classmethod
    def read(cls, labels: Path, results: Path, known: Sequence[str] = (), split: Path | None = None) -> Comparison:
        """Either folder may also be the one above: that which holds `label_2`, or that which `roadsight run` wrote."""
        truth, found = _text_files(labels, "label_2"), _text_files(results, "kitti")
        if split:
            truth = {name: truth[name] for name in read_split(split, truth)}
        if not truth.keys() & found.keys():
            raise InputError(f"{results}: no result file has the name of a label file in {labels}")
        nothing = parse_labels([])
        frames = [(read_labels(truth[name]), read_labels(found[name]) if name in found else nothing) for name in truth]
        return cls(frames, sorted(truth.keys() - found.keys()), [name.lower() for name in known])

    def scores(self, region: Region | None = None) -> Scores:
        if not self.known:
            return score_boxes(self.frames, region)
        frames = [(with_unknowns(truth, self.known), with_unknowns(found, self.known)) for truth, found in self.frames]
        return score_boxes(frames, region, overlaps=OPEN_SET_OVERLAPS)

    def by_distance(self, region: Region | None = None) -> dict[str, Scores]:
        """Scores for each band of distance ahead, by a name such as "10-20"."""
        region = region or Region(np.inf, np.inf)
        return {
            f"{near}-{far}": self.scores(Region(region.side_m, min(far, region.ahead_m), near))
            for near, far in zip(_BANDS_M, _BANDS_M[1:], strict=False)
            if near < region.ahead_m
        }


def evaluate_boxes(labels: Path, results: Path, region: Region | None = None) -> tuple[Scores, Sequence[str]]:
    """The closed-set scores, and the frames that have labels but no result file."""
    comparison = Comparison.read(labels, results)
    return comparison.scores(region), comparison.missing


def _text_files(folder: Path, inner: str) -> dict[str, Path]:
    folder = folder / inner if (folder / inner).is_dir() else folder
    if not (files := files_by_stem(folder, (".txt",))):
        raise InputError(f"{folder}: there are no .txt files here")
    return files
