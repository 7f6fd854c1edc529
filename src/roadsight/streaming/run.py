"""Frames through the pipeline and into files. The next frame is read, and the last written, while one is perceived."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from roadsight.errors import InputError, about
from roadsight.files import replacing, write_bytes
from roadsight.outputs.formats import FILES, OUTPUTS, objects_line
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.scene import Scene
from roadsight.sources.frames import Calibration, FrameFiles


@dataclass
class Summary:
    written: int = 0
    blind: int = 0
    objects: int = 0
    failed: dict[str, str] = field(default_factory=dict)  # the cause, by frame name


def run(
    frames: Sequence[FrameFiles],
    pipeline: Pipeline,
    out: Path,
    save: Sequence[str] = ("objects", "picture"),
    calibration: Calibration | None = None,
    on_frame: Callable[[str, Scene | InputError], None] = lambda name, result: None,
) -> Summary:
    """Perceive one or more frames and write the outputs in `save` under `out`.

    A bad frame is recorded and the rest go on. If all are bad, the first one's error is raised and nothing is written.
    """
    if unknown := [name for name in save if name not in OUTPUTS]:
        raise InputError(f"{unknown[0]!r} is not an output. Choose from {', '.join(OUTPUTS)}")
    summary, calibration = Summary(), calibration or Calibration()
    lines_file = replacing(out / "objects.jsonl") if "objects" in save else nullcontext()
    with lines_file as lines, ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reading = reader.submit(frames[0].read, calibration)
        writing: Future[None] = writer.submit(lambda: None)
        for index, files in enumerate(frames, 1):
            current = reading
            if index < len(frames):
                reading = reader.submit(frames[index].read, calibration)
            try:
                frame = current.result()
                with about(files.left):
                    scene = pipeline(frame.left, frame.right, frame.rig)
            except InputError as error:
                summary.failed[files.name] = str(error)
                on_frame(files.name, error)
                continue
            writing.result()
            writing = writer.submit(write_scene, scene, frame.name, out, save)
            if lines:
                lines.write(objects_line(frame.name, scene))
            summary.written += 1
            summary.blind += scene.status == "blind"
            summary.objects += len(scene.objects)
            on_frame(frame.name, scene)
        writing.result()
        if not summary.written:
            first = next(iter(summary.failed.values()))
            raise InputError(first if len(frames) == 1 else f"all {len(frames)} frames failed. The first: {first}")
    return summary


def write_scene(scene: Scene, name: str, out: Path, save: Sequence[str]) -> None:
    """Write those of `save` that have a file a frame."""
    for output, (suffix, content) in FILES.items():
        if output in save:
            write_bytes(out / output / f"{name}{suffix}", content(scene))
