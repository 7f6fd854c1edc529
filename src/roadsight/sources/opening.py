"""Opening whatever a user names as a stream of frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.sources.calibration import Calibration
from roadsight.sources.camera import camera_index, open_cameras
from roadsight.sources.folders import SKEW_NS, find_frames, list_images, open_files
from roadsight.sources.frame import NS, Failure, Source, StereoFrame
from roadsight.sources.images import as_image

_VIDEOS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".h264", ".h265", ".hevc", ".mjpeg", ".nut", ".y4m")
_BAGS = (".bag", ".mcap", ".db3")


@dataclass(frozen=True)
class Reading:
    """How a source is read."""

    calibration: Calibration | None = field(default_factory=Calibration)  # None for frames without a rig
    topics: tuple[str, ...] = ()  # a bag's left and right image topics
    frame_rate: float | None = None  # overrules the source's own times
    max_skew_ms: float = SKEW_NS / 1e6
    shortest: bool = False  # two videos of unequal length start together

    def __post_init__(self) -> None:
        if not (0 <= self.max_skew_ms < np.inf and (self.frame_rate is None or 0 < self.frame_rate < np.inf)):
            raise InputError("the frame rate must be above 0, and the skew not below it")


def open_source(source: str | Path, right: str | Path | None = None, reading: Reading | None = None) -> Source:
    """Two images, folders, patterns, videos or cameras; or one folder, video, camera or bag with both views.

    >>> for frame in open_source("drive.mcap").frames: ...
    """
    reading = reading or Reading()
    opened = _open([Path(name) for name in (source, right) if name is not None], reading)
    return replace(opened, frames=_retimed(opened, reading.frame_rate)) if reading.frame_rate else opened


def single_views(source: str | Path) -> tuple[Iterator[tuple[str, np.ndarray]], int | None]:
    """The named images of one camera, from a folder, a pattern or a video, and how many there are."""
    if Path(source).suffix.lower() in _VIDEOS:
        from roadsight.sources.video import Video

        video = Video(Path(source))
        return ((f"{index:06d}", image) for index, (_, image) in enumerate(video)), video.count
    images = list_images(source)
    return ((name, as_image(path)) for name, path in images.items()), len(images)


def _open(paths: list[Path], reading: Reading) -> Source:
    calibration, skew_ns = reading.calibration, round(1e6 * reading.max_skew_ms)
    if len(indices := [i for path in paths if (i := camera_index(path.as_posix())) is not None]) == len(paths):
        return open_cameras(indices, calibration.rig_for(paths[0]) if calibration else None)
    if all(path.suffix.lower() in _VIDEOS for path in paths):
        from roadsight.sources.video import open_videos

        if missing := [path for path in paths if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file")
        return open_videos(paths, calibration.rig_for(paths[0]) if calibration else None, skew_ns, reading.shortest)
    if len(paths) == 1 and _is_bag(paths[0]):
        from roadsight.sources.bags import open_bag

        rig = calibration.rig_for(paths[0]) if calibration and calibration.paths else None
        return open_bag(paths[0], reading.topics, rig, calibration is not None, skew_ns)
    return open_files(find_frames(paths[0], paths[1] if paths[1:] else None, skew_ns), calibration)


def _is_bag(path: Path) -> bool:
    if path.is_dir():  # a recorder that was killed leaves no metadata.yaml
        return any(any(path.glob(pattern)) for pattern in ("metadata.yaml", "*_0.db3", "*_0.mcap"))
    return path.suffix in _BAGS


def _retimed(source: Source, frame_rate: float) -> Iterator[StereoFrame | Failure]:
    for index, frame in enumerate(source.frames):
        yield frame if isinstance(frame, Failure) else replace(frame, time_ns=round(index * NS / frame_rate))


def spread(source: Source, most: int | None, on_failure: Callable[[Failure], None]) -> Iterator[StereoFrame]:
    """At most so many good frames, spread over the source, or a second apart if its length is not known."""
    step = -(-source.count // most) if source.count and most else 1
    taken, failures, last = 0, [], None
    for index, frame in enumerate(source.frames):
        if isinstance(frame, Failure):
            failures.append(frame)
            on_failure(frame)
        elif index >= taken * step and (source.count or last is None or (frame.time or 0) >= last + 1):
            yield frame
            taken, last = taken + 1, frame.time
            if taken == most:
                return
    if not taken:
        raise InputError(failures[0].message if failures else "the source has no frames")
