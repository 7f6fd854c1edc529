"""The pictures of a sequence as an MP4."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av

from roadsight.outputs import Write
from roadsight.outputs.picture import draw_picture
from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame

_TICK = Fraction(1, 1000)
_USUAL_STEP_MS, _LONGEST_STEP_MS = 100, 2000


@contextmanager
def video_writer(file: BinaryIO) -> Iterator[Write]:
    """H.264, which plays at the source's own pace, or at 10 frames a second if that has no times."""
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "21"})
        assert isinstance(stream, av.VideoStream)
        stream.cctx.time_base = _TICK
        last: list[tuple[int, float | None]] = []

        def write(frame: StereoFrame, scene: Scene) -> None:
            picture, tick = draw_picture(scene), 0
            picture = picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
            if last:
                tick, then = last.pop()
                step = _USUAL_STEP_MS if frame.time is None or then is None else round(1000 * (frame.time - then))
                tick += step if 0 < step <= _LONGEST_STEP_MS else _USUAL_STEP_MS
            else:
                stream.cctx.height, stream.cctx.width = picture.shape[:2]
            last.append((tick, frame.time))
            image = av.VideoFrame.from_ndarray(picture, format="rgb24")
            image.pts, image.time_base = tick, _TICK
            container.mux(stream.encode(image))

        yield write
        if last:
            container.mux(stream.encode(None))
