"""One pair of a site, once it has learned its road."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from roadsight.errors import InputError
from roadsight.roadside.background import Background, has_moved, learn_road, logarithmic
from roadsight.roadside.overhead import FOCAL_PX, Overhead
from roadsight.roadside.road_plane import find_road
from roadsight.sources.frame import Failure, Source, StereoFrame
from roadsight.sources.images import as_pair, grey

_SAMPLES, _SAMPLED_FRAMES = 32, 1500
_MOST_SAMPLE_PIXELS = 100_000_000


@dataclass(frozen=True, eq=False)
class Station:
    overhead: Overhead
    backgrounds: tuple[Background, Background]
    single: bool  # whether it has seen too few frames to know the road from what is on it

    @classmethod
    def learn(cls, source: Source, focal_px: float = FOCAL_PX, most: int = _SAMPLES) -> Station:
        """From frames spread over the start of a recording, up to any in which a camera has moved."""
        frames = _samples(source, most)
        assert frames[0].rig is not None
        pairs = [tuple(map(grey, as_pair(frame.left, frame.right))) for frame in frames]
        pairs = [pair for pair in pairs if pair[0].shape == pairs[0][0].shape]
        rig = frames[0].rig.for_images(*pairs[0][0].shape[::-1])
        found = find_road(rig, pairs[:1] + pairs[1:][:: max(1, len(pairs) // 8)])  # type: ignore[arg-type]
        overhead = Overhead(found.optics, found.raw_size, found.down, found.height_m, focal_px)
        views = [[logarithmic(view) for view in overhead(*pair)] for pair in pairs]
        views = views[: _until_moved(views, overhead)]
        sides = zip(learn_road(views), overhead.warps, zip(*views, strict=True), strict=True)
        left, right = (Background(road, warp.valid, own) for road, warp, own in sides)
        return cls(overhead, (left, right), len(views) < 3)

    @property
    def slopes(self) -> tuple[float, float]:
        """The least and greatest y over depth at which both cameras see the lane below."""
        camera, middle = self.overhead.camera, self.overhead.size[0] // 2
        rows = np.flatnonzero(self.backgrounds[0].valid[:, middle] & self.backgrounds[1].valid[:, middle])
        return (camera.cy - rows[-1]) / camera.fy, (camera.cy - rows[0]) / camera.fy


def _samples(source: Source, most: int) -> list[StereoFrame]:
    count = min(source.count or _SAMPLED_FRAMES, _SAMPLED_FRAMES)
    frames: list[StereoFrame] = []
    failure = None
    for index, frame in enumerate(islice(source.frames, count)):
        if isinstance(frame, Failure):
            failure = failure or frame
        elif (
            index * max(3, min(most, _MOST_SAMPLE_PIXELS // frame.left.size)) >= len(frames) * count
            and len(frames) < most
        ):
            frames.append(frame)
    if not frames:
        raise InputError(failure.message if failure else "the recording has no frames")
    return frames


def _until_moved(views: Sequence[Sequence[np.ndarray]], overhead: Overhead) -> int:
    first = [Background(view, warp.valid, [view]) for view, warp in zip(views[0], overhead.warps, strict=True)]
    moved = [any(has_moved(own.shift_px(view)) for own, view in zip(first, pair, strict=True)) for pair in views]
    # A vehicle in the first frame can seem to be a road that moved, but not for the whole rest of the recording.
    return next((index for index in range(1, len(views)) if moved[index] and np.mean(moved[index:]) > 0.7), len(views))
