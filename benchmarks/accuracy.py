"""The accuracy figures that no single `roadsight eval` command gives.

    python benchmarks/accuracy.py DATA [--no-weights] [--scaled] [--hard] [--rendered] [--left FOLDER]

DATA holds `kitti-val` and `obstacles`, in KITTI's object layout.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from roadsight import Boxes, Camera, Pipeline, Rig
from roadsight.evaluation.average_precision import Region, score_boxes
from roadsight.perception.disparity import in_right_view
from roadsight.perception.one_view import detect_left
from roadsight.sources.calibration import Calibration
from roadsight.sources.folders import find_frames
from roadsight.sources.labels import Labels, format_labels, parse_labels, read_labels
from roadsight.synthetic.render import Pose
from roadsight.synthetic.street import Street
from roadsight.training.data.frames import object_frames


def dim(view, rng, side):
    return np.clip(0.25 * view + 3 * rng.standard_normal(view.shape[:2] + (1,) * (view.ndim - 2)), 0, 255).astype(
        np.uint8
    )


def row_error(view, rng, side):
    return np.vstack([view[:1], view[:-1]]) if side else view


HARD = {
    "a quarter of the light, with noise of 3 levels": dim,
    "motion blur of 7 px": lambda view, rng, side: cv2.blur(view, (7, 1)),
    "the right view 1.6 times as bright": lambda view, rng, side: cv2.convertScaleAbs(view, alpha=1 + 0.6 * side),
    "a row error of 1 px": row_error,
}


def perceived(pipeline, folder, scale=1.0, spoil=lambda view, rng, side: view):
    """(labels, results, reported objects, clear_ahead) for each frame, with 2D boxes at the labels' size."""
    rows, rng = [], np.random.default_rng(0)
    for files in find_frames(folder):
        frame = files.read(Calibration())
        height, width = frame.left.shape[:2]
        size = (round(scale * width), round(scale * height))
        views = [
            cv2.resize(spoil(view, rng, side), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
            for side, view in enumerate((frame.left, frame.right))
        ]
        scene = pipeline(*views, frame.rig.scaled(size[0] / width, size[1] / height, size))
        results = parse_labels(format_labels(scene.candidates).splitlines())
        results.boxes.box2d[:] /= scale
        labels = read_labels(folder / "label_2" / f"{frame.name}.txt", frame.rig.label_from_camera)
        rows.append((labels, results, scene.objects, scene.clear_ahead))
    return rows


def ap(rows, name, region=None):
    scores = score_boxes([row[:2] for row in rows], region, ("3d",))
    table = ", ".join(f"{entry['3d']['R40'][1]:.1f} at {iou}" for iou, entry in scores.table[name].items())
    return f"{name} AP3D {table} ({scores.counts[name][1]} moderate labels)"


def intervals(rows, region=None, metric="3d", draws=100):
    """95% of moderate AP, with whole frames drawn again."""
    picks = np.random.default_rng(0).integers(len(rows), size=(draws, len(rows)))
    tables = [score_boxes([rows[i][:2] for i in pick], region, (metric,)).headline(metric) for pick in picks]
    ranges = {name: np.percentile([own.get(name, 0) for own in tables], (2.5, 97.5)) for name in tables[0]}
    return ", ".join(f"{name} {low:.1f} to {high:.1f}" for name, (low, high) in ranges.items())


def people(rows):
    """Those within 25 m that are at most partly hidden or cut off, and whether anything is reported within 1.5 m."""
    reported = []
    for labels, _, objects, _ in rows:
        plain = (
            (labels.occlusion <= 1) & (labels.truncation <= 0.5) & (np.linalg.norm(labels.boxes.center, axis=1) < 25)
        )
        for center in labels.boxes.center[plain & np.isin(labels.boxes.label, ["pedestrian", "cyclist"])]:
            reported.append(np.linalg.norm(objects.center - center, axis=1).min(initial=9) < 1.5)
    return f"{sum(reported)} of {len(reported)} pedestrians and cyclists within 25 m reported"


def nearest_in_corridor(labels: Labels, half_width=1.5):
    """The distance to the nearest part of any labelled footprint within the corridor."""
    corners = labels.boxes[labels.boxes.label != "dontcare"].corners()[:, :4, ::2]
    outline = np.linspace(corners, np.roll(corners, 1, axis=1), 100).reshape(-1, 2)
    return outline[(np.abs(outline[:, 0]) < half_width) & (outline[:, 1] > 0), 1].min(initial=np.inf)


def free_space(rows):
    clear, truth = np.array([(row[3], nearest_in_corridor(row[0])) for row in rows]).T
    beyond = clear > 1.1 * truth
    blocked = np.isfinite(truth)
    return (
        f"clear_ahead over 10% beyond a label in {beyond.sum()} of {blocked.sum()} frames "
        f"{np.column_stack([clear, truth])[beyond].round(1).tolist()}, "
        f"median {np.median((clear / truth)[blocked]):.2f} "
        f"of the label's distance; median {np.median(clear[~blocked]):.1f} m in the {np.sum(~blocked)} with none"
    )


def unknowns(boxes: Boxes):
    return boxes.center[boxes.label == "unknown"]


def rendered(pipeline, baseline):
    """Range errors wherever the true disparity is over 10 px, on streets that were not trained on."""
    rig, errors = Rig(Camera(1400, 1400, 640, 190), baseline, (1280, 388)), defaultdict(list)
    for seed in range(900, 930):
        rng = np.random.default_rng(seed)
        view = Street.random(rng).render(rig, Pose.above_ground(1.3, x=1.5), rng)
        scene = pipeline(view.left, view.right, rig)
        v, u = np.nonzero((rig.disparity_at(view.depth) > 10) & in_right_view(rig.disparity_at(view.depth)))
        ratios, points = scene.depth[v, u] / view.depth[v, u], rig.camera.unproject(u, v, view.depth[v, u])
        errors["pixels that both cameras see"] += ratios[::9].tolist()
        left, _, right, _ = view.boxes.box2d.T
        things = view.boxes[(left > 0) & (right < rig.size[0] - 1) & (view.boxes.label != "dontcare")]
        things = things[rig.disparity_at(things.center[:, 2]) > 10]
        for thing, own, face in zip(things, things.contains(points), things.corners()[..., 2].min(1), strict=True):
            if own.sum() < 0.2 * np.prod(np.subtract(thing.box2d[2:], thing.box2d[:2])):
                continue  # mostly hidden from one camera
            errors["objects, by their median depth"].append(np.median(ratios[own]))
            apart = np.linalg.norm(scene.objects.center - thing.center, axis=1)
            if apart.min(initial=np.inf) < 0.15 * thing.center[2]:
                errors["boxes, by their centre"].append(scene.objects.center[apart.argmin(), 2] / thing.center[2])
                errors["boxes, by their near face"].append(scene.objects.corners()[apart.argmin(), :, 2].min() / face)
    errors = {name: np.abs(np.subtract(ratios, 1)) for name, ratios in errors.items()}
    return "".join(
        f"\n  {len(x)} {name}: median error {np.median(x):.1%}, {np.mean(x < 0.03):.1%} within 3%"
        for name, x in errors.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-weights", action="store_true", help="as with --model none --stereo sgbm")
    parser.add_argument("--scaled", action="store_true", help="kitti-val at 0.75 and 1.5 times its size too")
    parser.add_argument("--rendered", action="store_true", help="range on rendered streets too")
    parser.add_argument("--hard", action="store_true", help="kitti-val in hard conditions too")
    parser.add_argument("--left", type=Path, help="labelled left images, for the intervals of 2D AP")
    options = parser.parse_args()
    pipeline = Pipeline(model=None, stereo="sgbm") if options.no_weights else Pipeline()

    rows = perceived(pipeline, options.data / "kitti-val")
    for name in () if options.no_weights else ("Car", "Pedestrian", "Cyclist"):
        print("kitti-val:", ap(rows, name))
    print(f"kitti-val: {people(rows)}\n  {intervals(rows)}")
    in_lane = [np.sum((np.abs(x) < 1.5) & (z < 30)) for x, _, z in (unknowns(row[2]).T for row in rows)]
    print(f"kitti-val: {np.mean(in_lane):.3f} unknowns a frame in the lane; {free_space(rows)}")

    rows = perceived(pipeline, options.data / "obstacles")
    print("obstacles:", ap(rows, "Unknown", Region(5, 34)))
    print(" ", intervals(rows, Region(5, 34)))
    misses = [
        np.linalg.norm(unknowns(row[2]) - at, axis=1).min(initial=9) for row in rows for at in unknowns(row[0].boxes)
    ]
    print(f"obstacles: {np.mean(np.less(misses, 1)):.1%} reported as unknown within 1 m; {free_space(rows)}")
    for scale in (0.75, 1.5) if options.scaled else ():
        print(f"kitti-val at {scale}:", ap(perceived(pipeline, options.data / "kitti-val", scale), "Car"))
    for name, spoil in HARD.items() if options.hard else ():
        print(f"kitti-val with {name}:", ap(perceived(pipeline, options.data / "kitti-val", spoil=spoil), "Car"))
    if options.left:
        detector = pipeline.parts.finder.detector
        rows = [
            (read_labels(frame.labels), Labels.of(detect_left(detector, frame.left, frame.rig)))
            for frame in object_frames(options.left)
        ]
        print(f"{options.left.name}:", intervals(rows, metric="2d", draws=40))
    for baseline in (0.12, 1.0) if options.rendered else ():
        print(f"rendered, baseline {baseline} m:", rendered(pipeline, baseline))


if __name__ == "__main__":
    main()
