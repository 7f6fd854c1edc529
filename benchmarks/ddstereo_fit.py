"""Whether the `ddstereo` preset learns, and how much faster it runs once exported.

    python benchmarks/ddstereo_fit.py PAIRS OUT

PAIRS is a folder of labelled pairs from KITTI's training split. The eight with the most cars are learned by heart.
"""

import argparse
import logging
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from roadsight import Pipeline
from roadsight.evaluation.average_precision import score_boxes
from roadsight.perception.paper_detector import PaperDetector
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import ModelFile
from roadsight.sources.images import as_pair
from roadsight.sources.labels import Labels, parse_labels
from roadsight.training import export
from roadsight.training.data.frames import object_frames
from roadsight.training.data.labelled import Data
from roadsight.training.models import build
from roadsight.training.paper_recipe import PaperRecipe, score
from roadsight.training.presets import load_preset

FIGURE = "Car AP3D 0.7"


def labels(frame):
    return parse_labels(frame.lines, frame.rig.label_from_camera)


def moderate_cars(frame):
    return score_boxes([(labels(frame), labels(frame))], metrics=("2d",)).counts.get("Car", [0, 0])[1]


def speed(model, path, frame):
    """Eager float32 and the exported file, in turn on the same pair."""
    views = PaperDetector(asdict(model.preset)).views(*as_pair(frame.left, frame.right))
    engine, times = Engine(ModelFile(path)), []
    for _ in range(12):
        marks = [time.perf_counter()]
        with torch.inference_mode():
            model.detect(torch.from_numpy(views))
        marks.append(time.perf_counter())
        engine("detect", views)
        times.append(np.diff([*marks, time.perf_counter()]))
    eager, exported = 1000 * np.median(times[2:], axis=0)
    print(
        f"{model.preset.size}: eager {eager:.0f} ms, exported {exported:.0f} ms, {eager / exported:.2f} times as fast"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("roadsight").setLevel(logging.INFO)

    frames = sorted(object_frames(arguments.pairs), key=moderate_cars, reverse=True)[:8]
    arguments.out.mkdir(parents=True, exist_ok=True)
    (split := arguments.out / "split.txt").write_text("".join(f"{frame.name}\n" for frame in frames))
    preset = load_preset(Path(__file__).with_suffix(".yaml"))
    path = PaperRecipe(preset, Data([arguments.pairs], split), arguments.out).run()

    model, pipeline = export.load(path), Pipeline(model=path)
    own = score_boxes([(labels(frame), labels(frame)) for frame in frames])
    run = score_boxes([(labels(f), Labels.of(pipeline(f.left, f.right, f.rig).candidates)) for f in frames])
    print(f"{FIGURE}, {own.counts['Car'][1]} moderate cars")
    for name, scores in (("labels", own), ("PyTorch float32", score(model, frames)), ("exported, int8", run)):
        print(f"  {name:<16}{scores.headline('3d')[FIGURE]:6.1f}")

    speed(model, path, frames[0])
    fx, fy, baseline = model.preset.rig
    full = build(replace(model.preset, size=(1280, 288), rig=(2 * fx, 2 * fy, baseline))).eval()
    full.load_state_dict(model.state_dict())
    export.export(full, arguments.out / "full-size.onnx", frames[:2])
    speed(full, arguments.out / "full-size.onnx", frames[0])


if __name__ == "__main__":
    main()
