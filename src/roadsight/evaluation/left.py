"""Scoring the left branch alone, on images that have no right view."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from roadsight.errors import InputError, about
from roadsight.evaluation.average_precision import Scores, score_boxes
from roadsight.geometry import Boxes, Road
from roadsight.perception.detector import Detector, image_boxes
from roadsight.perception.ranging import guessed_boxes
from roadsight.rig import Rig
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.sources.images import SUFFIXES, as_image
from roadsight.sources.labels import Labels, read_labels
from roadsight.sources.listing import files_by_stem

_CAR_ROOF = Road((0.0, 1.0, 0.0), 1.65)  # one view cannot find the road, and the canvas needs a horizon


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


def detect_left(detector: Detector, path: Path, rig: Rig) -> Boxes:
    """Known objects in one image, with their range guessed from their size."""
    image = as_image(path)
    size = (image.shape[1], image.shape[0])
    with about(path):
        camera = rig.for_images(*size).camera
    canvas = detector.canvas(camera, size, _CAR_ROOF)
    boxes = guessed_boxes(detector.detect(canvas.picture(image, camera), None), canvas)
    return replace(boxes, box2d=image_boxes(boxes.box2d, canvas, camera, size))
