"""The second paper's pipeline: from raw fisheye images to a clean cloud with boxes, beside SGBM on a KITTI-sized pair.

    python benchmarks/small_sizes.py [--stereo FILE.onnx --segmenter FILE.onnx]

The raw images are 1280×960, of the demo's street. Our own work is the time of a frame whose networks give their
recorded answers at once. "In turn" is the time outside the real networks when no two steps run side by side.
"""

import argparse
from itertools import cycle
from unittest import mock

import cv2
import numpy as np

from roadsight import Camera, Pipeline, Rig
from roadsight.geometry.lens import Lens
from roadsight.perception.threads import Aside
from roadsight.rig.optics import Optics
from roadsight.runtime.engine import Engine
from roadsight.streaming.bench import default_sgbm, milliseconds
from roadsight.synthetic.demo import POSE, demo_street, demo_view

SIZE = (1280, 960)
LENS = Lens("fisheye", Camera(600, 600, 639.5, 479.5), (-0.02, 0.004, 0, 0))


def fisheye_pair():
    flat = Rig(Camera(600, 600, 1100, 750), 0.5, (2200, 1500))
    view = demo_street().render(flat, POSE, np.random.default_rng(0))
    rays = LENS.rays(np.indices(SIZE[::-1], float)[::-1].reshape(2, -1).T).reshape(*SIZE[::-1], 3)
    seen = flat.camera.project(np.maximum(rays, (-1, -1, 0.01))).astype(np.float32)
    left, right = (cv2.remap(image, seen, None, cv2.INTER_LINEAR) for image in (view.left, view.right))
    return left, right, Rig.of(Optics(LENS, LENS, (0, 0, 0), (-0.5, 0, 0)), SIZE)


def in_turn(_, work, *arguments):
    result = work(*arguments)
    return lambda: result


def timed(pipeline, pair, peer):
    def work():
        scenes.append(scene := pipeline(*pair))
        scene.cloud(clean=True)

    def recording(engine, stage, *inputs):
        answers.setdefault(stage, []).append([output.copy() for output in run(engine, stage, *inputs)])
        return answers[stage][-1]

    scenes, rows, answers, run = [], [], {}, Engine.__call__
    with mock.patch.object(Engine, "__call__", recording):
        work()
    for _ in range(18):
        with mock.patch.object(Aside, "__call__", in_turn):
            serial = milliseconds(work) - 1000 * sum(scenes[-1].network_seconds.values())
        whole, sgbm = milliseconds(work), milliseconds(peer)
        replies = {stage: cycle(own) for stage, own in answers.items()}
        with mock.patch.object(Engine, "__call__", lambda _, stage, *inputs: next(replies[stage])):  # noqa: B023
            rows.append((whole, milliseconds(work), serial, sgbm))
        del scenes[:-1]
    *times, sgbm = np.median(rows[3:], axis=0)
    whole, own, serial = (f"{spent:.1f} ms ({spent / sgbm:.2f})" for spent in times)
    return f"{whole}; our own work {own}, in turn {serial}; SGBM {sgbm:.0f} ms; {len(scenes[-1].objects)} boxes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stereo")
    parser.add_argument("--segmenter")
    options = parser.parse_args()
    pair, street = fisheye_pair(), demo_view()
    peer = default_sgbm(street.left, street.right)
    for side in (256, 512):
        print(f"built-in, {side}x{side}: {timed(Pipeline(size=(side, side)), pair, peer)}")
    rig = Rig(Camera(400, 400, 256, 256), 0.5, (512, 512))
    square = (view := demo_street().render(rig, POSE, np.random.default_rng(0))).left, view.right, rig
    for model in ("none", "builtin") if options.stereo else ():
        pipeline = Pipeline(stereo=options.stereo, segmenter=options.segmenter, model=model, size=(512, 512))
        print(f"plug-ins, --model {model}, 512x512: {timed(pipeline, pair, peer)}")
        print(f"  from a rectified pair of that size: {timed(pipeline, square, peer)}")


if __name__ == "__main__":
    main()
