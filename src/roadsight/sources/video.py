"""Two videos, or one with the views side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from roadsight.errors import InputError, about
from roadsight.rig import Rig
from roadsight.sources.frame import NS, Failure, Source, StereoFrame
from roadsight.sources.images import check_size, halves
from roadsight.sources.timing import paired_by_time, skew_message

# Only containers that hold their own frames: a playlist could name any file or host.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,h264,hevc,mjpeg,nut,yuv4mpegpipe",
    "protocol_whitelist": "file",
}


class Video:
    """Iterating gives (nanoseconds from the first frame, image). Afterwards, `cut_off` says if it ended too soon."""

    def __init__(self, path: Path) -> None:
        self.path, self.cut_off = path, False
        with self._opened() as (container, stream), about(path):
            check_size(stream.cctx.width, stream.cctx.height)
            self.period_ns = round(NS / (stream.average_rate or stream.guessed_rate or 25))
            self.duration_ns = (
                round(NS * stream.duration * stream.time_base) if stream.duration and stream.time_base else None
            )
            if self.duration_ns is None and container.duration and len(container.streams) == 1:
                self.duration_ns = container.duration * NS // av.time_base
            self.count = stream.frames or (self.duration_ns and round(self.duration_ns / self.period_ns))

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        start, stamp, count = None, -self.period_ns, 0
        for count, frame in enumerate(self._decoded(), 1):  # noqa: B007
            if frame.pts is None or frame.time_base is None:
                stamp += self.period_ns
            else:
                start = frame.pts if start is None else start
                stamp = round((frame.pts - start) * frame.time_base * NS)
            yield stamp, frame.to_ndarray(format="gray" if frame.format.name == "gray" else "rgb24")
        short = self.duration_ns is not None and stamp + 2.5 * self.period_ns < self.duration_ns
        self.cut_off |= short and count < (self.count or 0)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with self._opened() as (container, stream):
            try:
                for packet in container.demux(stream):
                    if packet.is_corrupt:
                        break
                    yield from packet.decode()
                else:
                    return
            except av.FFmpegError:
                pass
            self.cut_off = True
            yield from stream.cctx.decode(None)

    @contextmanager
    def _opened(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            container = av.open(f"file:{self.path}", container_options=_OPTIONS)
        except av.FFmpegError:
            cause = "this is no video, or it was cut off before its index" if self.path.exists() else "no such file"
            raise InputError(f"{self.path}: {cause}") from None
        with container:
            if not container.streams.video:
                raise InputError(f"{self.path}: there is no video in this file")
            yield container, container.streams.video[0]


def open_videos(paths: list[Path], rig: Rig | None, skew_ns: int, shortest: bool) -> Source:
    """Two videos must be equally long, unless `shortest` says that they start together."""
    videos = [Video(path) for path in paths]
    counts = [video.count for video in videos if video.count]
    if len(set(counts)) > 1 and not shortest:
        raise InputError(
            f"{paths[0]} has {counts[0]} frames and {paths[1]} has {counts[1]}, so they may not start together. "
            "Trim them, or pass --shortest if they do"
        )

    def frames() -> Iterator[StereoFrame | Failure]:
        index = -1
        for index, pair in enumerate(_side_by_side(videos[0]) if len(videos) == 1 else _in_step(videos, skew_ns)):
            if isinstance(pair, str):
                yield Failure(f"{index:06d}", f"{paths[0]} and {paths[1]}: {pair}")
            else:
                yield StereoFrame(f"{index:06d}", pair[1], pair[2], rig, pair[0])
        if cut := next((video for video in videos if video.cut_off), None):
            yield Failure(f"{index + 1:06d}", f"{cut.path}: the video is cut off here")

    return Source(frames(), min(counts, default=None), sequence=True)


def _side_by_side(video: Video) -> Iterator[tuple[int, np.ndarray, np.ndarray] | str]:
    return ((stamp, *halves(image)) for stamp, image in video)


def _in_step(videos: list[Video], skew_ns: int) -> Iterator[tuple[int, np.ndarray, np.ndarray] | str]:
    """Pairs by time, so that a frame which one camera dropped shifts nothing, until either video ends."""

    def views() -> Iterator[tuple[int, int, tuple[int, np.ndarray]]]:
        streams, reached = [iter(video) for video in videos], [-1, -1]
        while view := next(streams[side := int(reached[1] < reached[0])], None):
            reached[side] = view[0]
            yield side, view[0], view
        next(streams[1 - side], None)  # lets it end too, and so find out whether it was cut off

    held: list[str] = []
    for left, right, apart in paired_by_time(views(), skew_ns):
        if left and right:
            yield from held
            held.clear()
            yield left[0], left[1], right[1]
        else:
            held.append(skew_message(apart or 0))
    yield from held[:-1]  # the last is only the longer video's next frame
