"""Scoring a folder of KITTI result files against one of labels."""

from pathlib import Path

from roadsight.errors import InputError
from roadsight.evaluation.average_precision import Region, Scores, score_boxes
from roadsight.sources.labels import parse_labels, read_labels
from roadsight.sources.listing import files_by_stem


def evaluate_boxes(labels: Path, results: Path, region: Region | None = None) -> tuple[Scores, list[str]]:
    """The scores, and the frames that have labels but no result file, whose objects count as missed.

    Either folder may also be the one above: that which holds `label_2`, or that which `roadsight run` wrote.
    """
    truth, found = _text_files(labels, "label_2"), _text_files(results, "kitti")
    if not truth.keys() & found.keys():
        raise InputError(f"{results}: no result file has the name of a label file in {labels}")
    nothing = parse_labels([])
    frames = [
        (read_labels(path), read_labels(found[name]) if name in found else nothing) for name, path in truth.items()
    ]
    return score_boxes(frames, region), sorted(truth.keys() - found.keys())


def _text_files(folder: Path, inner: str) -> dict[str, Path]:
    folder = folder / inner if (folder / inner).is_dir() else folder
    if not (files := files_by_stem(folder, (".txt",))):
        raise InputError(f"{folder}: there are no .txt files here")
    return files
