"""From a source to uploads: key frames by distance, rectified, blanked and compressed."""

from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import ValidationError

from roadsight.edge.blanking import rectangles
from roadsight.edge.messages import Calibration, Detection, Meta, Position, Upload, first_mistake
from roadsight.edge.positions import EARTH, Locator
from roadsight.errors import InputError
from roadsight.perception.covers import blanked
from roadsight.perception.finders import CompactFinder
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.rectifier import Rectifier
from roadsight.sources.frame import Failure, Source, StereoFrame
from roadsight.sources.images import as_pair, encode_image, grey
from roadsight.streaming.ahead import read_ahead

_BYTES_A_PIXEL = 0.305  # of one view, for both: 142 kB for a KITTI pair
_QUALITIES = range(20, 93, 3)
_HOPELESS = 25


@dataclass(frozen=True)
class Packing:
    vehicle: str
    every_m: float = 2.0
    blank: bool = True
    lossless: bool = False


def uploads(
    source: Source, locate: Locator, packing: Packing, on_frame: Callable[[Failure | None], None] = lambda _: None
) -> Iterator[Upload]:
    """A frame that cannot be placed or perceived is not sent."""
    pipeline, rectifier, last, failures = Pipeline(), Rectifier(), None, []
    with closing(read_ahead(source.frames, newest_only=source.live)) as frames:
        for index, frame in enumerate(frames):
            failure = frame if isinstance(frame, Failure) else None
            try:
                if isinstance(frame, StereoFrame):
                    position = locate(frame, index)
                    if last is None or _apart_m(position, last) >= packing.every_m:
                        yield _packed(frame, position, packing, pipeline, rectifier)
                        last = position
            except InputError as error:
                failure = Failure(frame.name, f"frame {frame.name}: {error}")
            failures += [failure] * bool(failure and last is None)
            on_frame(failure)
            if source.live and len(failures) >= _HOPELESS and last is None:
                break
    if last is None:
        raise InputError(failures[0].message if failures else "the source has no frames")  # type: ignore[union-attr]


def compressed(left: np.ndarray, right: np.ndarray) -> tuple[bytes, bytes]:
    """At the best quality that fits. Only the left view gives colour, so the right goes in grey."""

    def at(quality: int) -> tuple[bytes, bytes]:
        settings = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
        return encode_image(left, ".jpg", *settings), encode_image(grey(right), ".jpg", *settings)

    budget = max(_BYTES_A_PIXEL * left.shape[0] * left.shape[1], 20_000)
    return at(_QUALITIES[max(bisect(_QUALITIES, budget, key=lambda quality: sum(map(len, at(quality)))) - 1, 0)])


def _packed(
    frame: StereoFrame, position: Position, packing: Packing, pipeline: Pipeline, rectifier: Rectifier
) -> Upload:
    assert frame.rig is not None and isinstance(finder := pipeline.parts.finder, CompactFinder)
    left, right = as_pair(frame.left, frame.right)
    rectify = rectifier.choose(frame.rig, left, right)
    left, right = rectify(left, right)
    if (scene := pipeline(left, right, rectify.rig)).status == "blind":
        raise InputError("the cameras show nothing usable")
    found = rectangles(finder.detector, scene, right) if packing.blank else np.zeros((2, 0, 4), int)
    covers = [np.unique(own, axis=0) for own in found]
    left, right = blanked(left, covers[0]), blanked(right, covers[1])
    fields = [name for name in Detection.model_fields if name != "label"]
    try:
        meta = Meta(
            vehicle=packing.vehicle,
            time=frame.time,
            position=position,
            calibration=Calibration.of(scene.rig),
            detections=[
                Detection(label=box.label, **{name: np.round(getattr(box, name), 2).tolist() for name in fields})
                for box in scene.objects
            ],
            blanked_left=covers[0].tolist(),
            blanked_right=covers[1].tolist(),
        )
    except ValidationError as error:
        raise InputError(first_mistake(error, "meta")) from None
    images = (encode_image(left, ".png"), encode_image(right, ".png")) if packing.lossless else compressed(left, right)
    return Upload(meta.model_dump_json().encode(), *images)


def _apart_m(first: Position, second: Position) -> float:
    return float(EARTH.inv(first.longitude, first.latitude, second.longitude, second.latitude)[2])
