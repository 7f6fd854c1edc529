"""A source through the pipeline and into files. Reading, perceiving and writing overlap."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from roadsight.errors import InputError
from roadsight.outputs.writers import Outputs
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.scene import Scene
from roadsight.sources.frame import Failure, Source, StereoFrame
from roadsight.streaming.ahead import read_ahead

Result = tuple[StereoFrame, Scene] | Failure
_HOPELESS = 25  # frames that all fail in the pipeline, at the start of a source that may go on for ever


@dataclass
class Summary:
    written: int = 0
    blind: int = 0
    objects: int = 0
    interrupted: bool = False
    failed: dict[str, str] = field(default_factory=dict)  # the cause, by frame name


def perceive(source: Source, pipeline: Pipeline) -> Generator[Result]:
    """Each frame with its scene, tracked if the source is a sequence; or what went wrong with it.

    >>> for result in perceive(open_source("drive.mcap"), Pipeline()): ...
    """
    tracker, previous = None, None
    if source.sequence:
        from roadsight.perception.tracker import Tracker  # SciPy takes a while to import

        tracker = Tracker()
    with closing(read_ahead(source.frames, newest_only=source.live)) as frames:
        for frame in frames:
            if isinstance(frame, Failure):
                yield frame
                continue
            try:
                scene = pipeline(frame.left, frame.right, frame.rig, previous)
            except InputError as error:
                yield Failure(frame.name, f"{frame.path or f'frame {frame.name}'}: {error}")
                continue
            if tracker:
                previous = scene = tracker.update(scene, frame.time)
            yield frame, scene


def run(
    source: Source, pipeline: Pipeline, outputs: Outputs, on_frame: Callable[[Result], None] = lambda _: None
) -> Summary:
    """Perceive a source and write its outputs. Ctrl-C ends it early, with every file whole.

    A bad frame is recorded and the rest go on. If all are bad, the first one's error is raised and nothing is written.
    """
    summary = Summary()
    with outputs.opened(lambda: summary.interrupted) as write, ThreadPoolExecutor(1) as writer:
        writing: Future[object] = writer.submit(lambda: None)
        try:
            with closing(perceive(source, pipeline)) as results:
                for result in results:
                    if isinstance(result, Failure):
                        summary.failed[result.name] = result.message
                    else:
                        writing.result()
                        writing = writer.submit(write, *result)
                        summary.written += 1
                        summary.blind += result[1].status == "blind"
                        summary.objects += len(result[1].objects)
                    on_frame(result)
                    if source.live and not summary.written and len(summary.failed) >= _HOPELESS:
                        break
        except KeyboardInterrupt:
            if not summary.written:
                raise
            summary.interrupted = True
        writing.result()
        if not summary.written:
            first = next(iter(summary.failed.values()), "the source has no frames")
            raise InputError(
                first if len(summary.failed) < 2 else f"all {len(summary.failed)} frames failed. The first: {first}"
            )
    return summary
