"""The second paper's pipeline: from raw fisheye images to a clean cloud with boxes, beside SGBM on a KITTI-sized pair.

    python benchmarks/small_sizes.py [--stereo FILE.onnx --segmenter FILE.onnx]

The raw images are 1280×960, of the demo's street. Our own work is the time that is not spent inside a network. It is
measured with the segmenter after the matcher, since side by side their times cannot be told apart.
"""

import argparse
from unittest import mock

import cv2
import numpy as np

from roadsight import Camera, Pipeline, Rig
from roadsight.geometry.lens import Lens
from roadsight.rig.optics import Optics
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


def timed(pipeline, pair, peer):
    def work():
        scenes.append(scene := pipeline(*pair))
        scene.cloud(clean=True)

    scenes, rows = [], []
    for _ in range(25):
        whole = milliseconds(work)
        rows.append((whole, whole - 1000 * sum(scenes[-1].network_seconds.values()), milliseconds(peer)))
        del scenes[:-1]
    whole, own, sgbm = np.median(rows[3:], axis=0)
    total = f"{whole:6.1f} ms ({whole / sgbm:.2f} of SGBM's {sgbm:.0f})"
    return f"{total}, our own work {own:5.1f} ms ({own / sgbm:.2f}); {len(scenes[-1].objects)} boxes"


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
        with mock.patch("roadsight.perception.pipeline.both", lambda first, second: (first(), second and second())):
            print(f"plug-ins, --model {model}, 512x512: {timed(pipeline, pair, peer)}")
            print(f"  from a rectified pair of that size: {timed(pipeline, square, peer)}")


if __name__ == "__main__":
    main()
