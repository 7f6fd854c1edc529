"""Live cameras, through OpenCV: two of them, or one that delivers both views side by side."""

import itertools
import re
import time
from collections.abc import Iterator

import cv2

from roadsight.errors import InputError
from roadsight.rig import Rig
from roadsight.sources.frame import Failure, Source, StereoFrame
from roadsight.sources.images import halves


def camera_index(name: str) -> int | None:
    """The number in `camera:0` or `/dev/video0`."""
    found = re.fullmatch(r"(?:camera:|/dev/video)(\d{1,3})", name)
    return int(found[1]) if found else None


def open_cameras(indices: list[int], rig: Rig | None) -> Source:
    """The cameras are asked for the size that the rig was calibrated at."""

    def frames() -> Iterator[StereoFrame | Failure]:
        captures = [cv2.VideoCapture(index) for index in indices]
        try:
            for index, capture in zip(indices, captures, strict=True):
                if not capture.isOpened():
                    raise InputError(f"camera {index} cannot be opened. Check that it is plugged in and not in use")
                if rig and rig.size:
                    capture.set(cv2.CAP_PROP_FRAME_WIDTH, rig.size[0] * 2 // len(indices))
                    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, rig.size[1])
            for number in itertools.count():
                grabbed = [capture.grab() for capture in captures]  # both first, since decoding takes longer
                stamp, results = time.time_ns(), [capture.retrieve() for capture in captures]
                if not all(grabbed) or not all(delivered for delivered, _ in results):
                    yield Failure(f"{number:06d}", "a camera stopped delivering frames")
                    return
                images = [image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for _, image in results]
                left, right = images if len(images) == 2 else halves(images[0])
                yield StereoFrame(f"{number:06d}", left, right, rig, stamp)
        finally:
            for capture in captures:
                capture.release()

    return Source(frames(), None, sequence=True, live=True)
