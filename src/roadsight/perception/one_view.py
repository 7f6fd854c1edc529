"""The left branch alone, on one image."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from roadsight.errors import about
from roadsight.geometry import Boxes, Road
from roadsight.perception.close_ups import close_ups
from roadsight.perception.detector import Detector, image_boxes
from roadsight.perception.ranging import guessed_boxes
from roadsight.rig import Rig
from roadsight.sources.images import ImageLike, as_image

CAR_ROOF = Road((0.0, 1.0, 0.0), 1.65)  # one view cannot find the road, and the canvas needs a horizon


def detect_left(detector: Detector, view: ImageLike, rig: Rig, road: Road = CAR_ROOF, closely: bool = True) -> Boxes:
    """Known objects in one image, with their range guessed from their size. People are inspected if `closely`."""
    image = as_image(view)
    size = (image.shape[1], image.shape[0])
    with about(view if isinstance(view, Path) else "the image"):
        camera = rig.for_images(*size).camera
    canvas = detector.canvas(camera, size, road)
    cut = partial(close_ups, image, canvas.to_image(camera)) if closely else None
    boxes = guessed_boxes(detector.detect(detector.look(canvas.picture(image, camera)), None, cut), canvas)
    return replace(boxes, box2d=image_boxes(boxes.box2d, canvas, camera, size))
