"""A sequence from disk to objects.jsonl, beside the same frames from memory; and memory over a long run.

python benchmarks/sequence.py SOURCE [--frames 2000]
"""

import argparse
import itertools
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from roadsight import Pipeline, Tracker, open_source
from roadsight.outputs.writers import Outputs
from roadsight.streaming.run import run


def in_memory(pipeline, frames):
    tracker, start = Tracker(), time.perf_counter()
    for frame in frames:
        tracker.update(pipeline(frame.left, frame.right, frame.rig), frame.time)
    return len(frames) / (time.perf_counter() - start)


def from_disk(pipeline, source, outputs):
    start = time.perf_counter()
    return run(open_source(source), pipeline, outputs).written / (time.perf_counter() - start)


def peak_megabytes(pipeline, source, outputs, count):
    """After each quarter of `count` frames, for which the source is read again and again."""
    endless = itertools.chain.from_iterable(open_source(source).frames for _ in itertools.count())
    peaks, numbers = [], itertools.count(1)

    def note(_):
        if next(numbers) % (count // 4) == 0:
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)

    run(replace(open_source(source), frames=itertools.islice(endless, count), count=count), pipeline, outputs, note)
    return peaks


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--frames", type=int, default=0, help="also watch memory over so many frames")
    options = parser.parse_args()
    pipeline, outputs = Pipeline(), Outputs(scratch, ("objects",))
    if options.frames:
        print("peak MB after each quarter:", peak_megabytes(pipeline, options.source, outputs, options.frames))
    frames = list(open_source(options.source).frames)
    in_memory(pipeline, frames[:5])
    for _ in range(3):
        memory, disk = in_memory(pipeline, frames), from_disk(pipeline, options.source, outputs)
        print(f"{memory:.1f} frames a second from memory, {disk:.1f} from disk: {disk / memory:.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
