"""The paper's ablations of queries, decoders and the anomaly score, at the size of `ddstereo-small`.

    python benchmarks/ddstereo_ablations.py DATA MESHES OBSTACLES OUT

DATA is laid out as in docs/training.md. OBSTACLES holds labelled test pairs with things of the class Unknown.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from roadsight.evaluation.average_precision import Region
from roadsight.synthetic.obstacles import Props, load_meshes
from roadsight.training.data.frames import object_frames, tracking_frames
from roadsight.training.data.inserted import write_inserted
from roadsight.training.data.labelled import Data
from roadsight.training.paper_recipe import PaperRecipe, score
from roadsight.training.presets import load_preset

RUNS = {"shared": {}, "independent": {"queries": "independent"}, "one-decoder": {"decoders": 1}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "meshes", "obstacles", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("roadsight").setLevel(logging.INFO)

    data, extra = arguments.data, arguments.out / "extra"
    if not extra.exists():
        frames = object_frames(data / "stereo") + tracking_frames(data / "tracking")[::6]
        frames += [replace(frame, name=f"road_{frame.name}") for frame in object_frames(data / "road")]
        write_inserted(extra, frames, Props(load_meshes(arguments.meshes)), copies=3, count=4, seed=0)
    test = object_frames(arguments.obstacles)
    print("AP at IoU 0.25, R40, moderate: unknown 3D, BEV and 2D, and car 3D and 2D")
    for name, changes in RUNS.items():
        preset = replace(load_preset("ddstereo-small"), name=name, **changes)
        model, _ = PaperRecipe(preset, Data([data / "stereo"], extra=[extra]), arguments.out).train()
        for anomaly in ("mnpf", "msp", "maxlogit")[: 1 if changes else 3]:
            model.preset = replace(model.preset, anomaly=anomaly)
            table = score(model.eval(), test, Region(5, 34)).table["Unknown"]["0.25"]
            cars = score(model, test).table["Car"]["0.25"]
            figures = [table[metric] for metric in ("3d", "bev", "2d")] + [cars["3d"], cars["2d"]]
            print(f"{name:<12}{anomaly:<9}" + "".join(f"{ap['R40'][1]:7.1f}" for ap in figures), flush=True)


if __name__ == "__main__":
    main()
