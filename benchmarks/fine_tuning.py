"""Teach the shipped model `cone` through the command line, and see what it gains and loses.

    python benchmarks/fine_tuning.py PAIRS TEST OUT

PAIRS and TEST are folders of labelled pairs from different drives. Their cones come from different random meshes.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import trimesh

from roadsight import Pipeline
from roadsight.evaluation.average_precision import score_boxes
from roadsight.sources.labels import Labels, parse_labels
from roadsight.synthetic.mesh import Material, Mesh, block, lathe
from roadsight.training.data.frames import object_frames


def write_cones(folder, seed):
    """Traffic cones from 45 to 100 cm, orange or red, with one or two white bands and a square foot."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    for index in range(12):
        height, paint = rng.uniform(0.45, 1), Material(rng.uniform(0.8, 1), rng.uniform(0.1, 0.45), 0.08)
        radius, cuts = height * rng.uniform(0.17, 0.23), np.linspace(0, 1, rng.choice([4, 6]))
        parts = [block((-1.4 * radius, 1.4 * radius), (0, 0.04), (-1.4 * radius, 1.4 * radius), paint)]
        for band, ends in enumerate(zip(cuts, cuts[1:], strict=False)):
            profile = [(radius * (1 - 0.85 * share), height * share) for share in ends]
            parts.append(lathe(profile, Material(0.92, 0.92, 0.92) if band % 2 else paint))
        mesh = Mesh.join(parts)
        points, colours = mesh.corners.reshape(-1, 3) * (1, -1, -1), np.repeat(mesh.materials[:, :3], 3, axis=0)
        faces = np.arange(len(points)).reshape(-1, 3)
        trimesh.Trimesh(points, faces, vertex_colors=colours, process=False).export(folder / f"{index}.glb")


def roadsight(*arguments):
    subprocess.run([sys.executable, "-m", "roadsight", *map(str, arguments)], check=True)


def names_given(pipeline, folder, label):
    """What the model calls the things that were rendered with this label."""
    counts = Counter()
    for frame in object_frames(folder):
        found = pipeline(frame.left, frame.right, frame.rig).objects
        for centre in frame.boxes.center[frame.boxes.label == label]:
            near = np.linalg.norm(found.center - centre, axis=1) < 1.5
            counts[str(found.label[near][0]) if near.any() else "missed"] += 1
    return dict(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("pairs", "test", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    out, start = arguments.out, time.perf_counter()
    write_cones(out / "meshes", 0)
    roadsight(
        "insert", arguments.pairs, "--meshes", out / "meshes", "--label", "cone", "--copies", 2, "--out", out / "cones"
    )
    roadsight("train", out / "cones", "--out", out / "run")
    print(f"Rendering, training and export took {(time.perf_counter() - start) / 60:.1f} min")

    write_cones(out / "other-meshes", 1)
    roadsight(
        "insert",
        arguments.test,
        "--meshes",
        out / "other-meshes",
        "--label",
        "cone",
        "--count",
        2,
        "--out",
        out / "test",
    )
    roadsight("insert", arguments.test, "--count", 2, "--seed", 9, "--out", out / "test-unknown")
    for model in ("builtin", out / "run" / "compact.onnx"):
        pipeline = Pipeline(model=model)
        frames = [
            (parse_labels(f.lines, f.rig.label_from_camera), Labels.of(pipeline(f.left, f.right, f.rig).candidates))
            for f in object_frames(arguments.test)
        ]
        cars = {name: ap for name, ap in score_boxes(frames).headline("3d").items() if name.startswith("Car")}
        print(model, cars, "\n  cones:", names_given(pipeline, out / "test", "cone"))
        print("  other obstacles:", names_given(pipeline, out / "test-unknown", "unknown"))


if __name__ == "__main__":
    main()
