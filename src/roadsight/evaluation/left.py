"""Scoring the left branch alone, on images that have no right view."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from roadsight.errors import InputError
from roadsight.evaluation.average_precision import Scores, score_boxes
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import detect_left
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.sources.images import SUFFIXES
from roadsight.sources.labels import Labels, read_labels
from roadsight.sources.listing import files_by_stem


def evaluate_left(
    folder: Path, model: Path = BUILTIN, progress: Callable[[Sequence[str]], Iterable[str]] = iter
) -> Scores:
    """2D AP and orientation on a folder with `image_2`, `calib` and `label_2`."""
    images, labels = files_by_stem(folder / "image_2", SUFFIXES), files_by_stem(folder / "label_2", (".txt",))
    if not labels:
        raise InputError(f"{folder / 'label_2'}: there are no label files here")
    if missing := labels.keys() - images.keys():
        raise InputError(f"{folder / 'image_2'}: there is no image for the labels of {min(missing)}")
    detector = Detector(Engine(ModelFile(model)))
    frames = []
    for name in progress(list(labels)):
        found = detect_left(detector, images[name], Rig.load(folder / "calib" / f"{name}.txt"))
        frames.append((read_labels(labels[name]), Labels.of(found)))
    return score_boxes(frames, metrics=("2d",))
