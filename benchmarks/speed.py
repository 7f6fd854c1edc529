"""Time a scene beside OpenCV's default SGBM, in one run.

    python benchmarks/speed.py [FOLDER] [--stages] [--sizes] [--cold] [--paper]

FOLDER is anything that `roadsight run` reads. Without it, the demo's street is used.
"""

import argparse
import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from roadsight import Camera, Pipeline, Rig
from roadsight.sources.calibration import Calibration
from roadsight.sources.folders import find_frames
from roadsight.sources.images import grey, resized
from roadsight.streaming.bench import default_sgbm, milliseconds
from roadsight.synthetic.demo import POSE, demo_street, write_demo_pair


def beside_sgbm(pipeline, pairs):
    """Median times, taken in turns so that all meet the same load."""
    three_way = cv2.StereoSGBM.create(
        numDisparities=128, blockSize=5, P1=200, P2=1600, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )
    for pair in pairs:
        pipeline(*pair)
    works = [
        (partial(pipeline, *p), default_sgbm(*p[:2]), partial(three_way.compute, *map(grey, p[:2]))) for p in pairs
    ]
    ours, peer, quick = np.median([[*map(milliseconds, own)] for own in works], axis=0)
    return f"{ours:6.1f} ms, default SGBM {peer:6.1f} ms, ratio {ours / peer:.2f}; 3-way SGBM {quick:6.1f} ms"


def paper_beside_sgbm(pipeline, pairs):
    """The `ddstereo` preset in eager float32. Untrained weights take as long as trained ones."""
    import torch

    from roadsight.perception.paper_detector import PaperDetector
    from roadsight.training.models import build
    from roadsight.training.presets import DDStereoPreset

    preset = DDStereoPreset(rig=(744, 754, 0.54))
    model, detector = build(preset).eval().requires_grad_(False), PaperDetector(asdict(preset))
    works = [
        (partial(model.detect, torch.from_numpy(detector.views(*p[:2]))), default_sgbm(*p[:2]), partial(pipeline, *p))
        for p in pairs
    ]
    paper, peer, ours = np.median([[*map(milliseconds, own)] for own in works], axis=0)
    return f"{paper:6.1f} ms, default SGBM {peer:6.1f} ms, ratio {paper / peer:.2f}; {paper / ours:.1f} times ours"


def resized_pair(left, right, rig, width):
    scale = width / left.shape[1]
    size = (width, round(scale * left.shape[0]))
    rig = rig.for_images(*left.shape[1::-1]).scaled(scale, size[1] / left.shape[0], size)
    return resized(left, size), resized(right, size), rig


def command(*arguments):
    """Seconds and peak megabytes of a whole command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "roadsight", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"roadsight {arguments[0]} failed"
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--stages", action="store_true", help="profile the calls within a scene")
    parser.add_argument("--sizes", action="store_true", help="other image sizes, and the other configurations")
    parser.add_argument("--cold", action="store_true", help="whole commands, with the cache warm")
    parser.add_argument("--paper", action="store_true", help="DDStereo in eager PyTorch too")
    options = parser.parse_args()
    folder = options.folder or scratch / "demo"
    if not options.folder:
        write_demo_pair(folder)
    files = find_frames(folder)

    if options.cold:  # first, since a child's peak memory starts from its parent's
        for name, source in (("one pair", (files[0].left, files[0].right)), (f"{len(files)} pairs", (folder,))):
            seconds, megabytes = min(command("run", *source, "--out", scratch / "out") for _ in range(2))
            print(f"command, {name}: {seconds:.2f} s, {megabytes:.0f} MB")
    frames = [files[index].read(Calibration()) for index in np.linspace(0, len(files) - 1, 24).astype(int)]
    pairs, pipeline = [(frame.left, frame.right, frame.rig) for frame in frames], Pipeline()
    print(f"{'default':<26}", beside_sgbm(pipeline, pairs))
    if options.sizes:
        rig = Rig(Camera(1100, 1100, 959.5, 539.5), 0.3, (1920, 1080))
        view = demo_street().render(rig, POSE, np.random.default_rng(0))
        for width in (640, 1280, 1920, 3840):
            pair = resized_pair(view.left, view.right, rig, width)
            print(f"{f'rendered, {width}×{len(pair[0])}':<26}", beside_sgbm(pipeline, [pair] * 7))
        print(f"{'640 px wide':<26}", beside_sgbm(pipeline, [resized_pair(*pair, 640) for pair in pairs[::3]]))
        for name, settings in (("float32", {"exact": True}), ("ONNX Runtime", {"runtime": "onnxruntime"}),
                               ("no weights", {"model": None, "stereo": "sgbm"})):  # fmt: skip
            print(f"{name:<26}", beside_sgbm(Pipeline(**settings), pairs[::4]))
    if options.paper:
        print(f"{'ddstereo, eager':<26}", paper_beside_sgbm(pipeline, pairs[::3]))
    if options.stages:
        with cProfile.Profile() as profile:
            for pair in pairs:
                pipeline(*pair)
        calls = [
            (row[3], Path(file).stem, name)
            for (file, _, name), row in pstats.Stats(profile).stats.items()
            if "roadsight" in file
        ]
        for seconds, module, name in sorted(calls, reverse=True)[:36]:
            print(f"{1000 * seconds / len(pairs):6.2f} ms  {module}.{name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
