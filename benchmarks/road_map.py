"""The map against LiDAR, what uploads cost, and how the work grows with the map.

    python benchmarks/road_map.py DATA [--accuracy] [--compression] [--blanking LEFT] [--growth]

DATA holds `drive` (KITTI raw drive 0009, with `tracks.txt`) and `kitti2015`. LEFT is a folder of labelled left images.
"""

import argparse
import json
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import small_gicp
from scipy.spatial import KDTree

from roadsight import Pipeline, open_source
from roadsight.edge.blanking import found_in, rectangles
from roadsight.edge.export import voxels
from roadsight.edge.geo import gps_pose
from roadsight.edge.ledger import Ledger
from roadsight.edge.mapper import Mapper
from roadsight.edge.messages import Position
from roadsight.edge.packing import Packing, compressed, uploads
from roadsight.edge.positions import EARTH, locator
from roadsight.evaluation.depth import disparity_errors
from roadsight.geometry.boxes import CLASSES
from roadsight.geometry.poses import moved
from roadsight.outputs.writers import Outputs
from roadsight.perception.covers import blanked, covered, softened
from roadsight.sources.disparity_files import read_disparity
from roadsight.sources.images import as_image, decode_image
from roadsight.sources.labels import parse_labels, read_labels
from roadsight.sources.measurements import kitti_lidar_pose, read_scan
from roadsight.streaming.run import run
from roadsight.training.data.frames import object_frames


def shifted(upload, vehicle, east, north, up=0.0):
    meta = json.loads(upload.meta)
    at = meta["position"]
    bearing = np.degrees(np.arctan2(east, north))
    at["longitude"], at["latitude"], _ = EARTH.fwd(at["longitude"], at["latitude"], bearing, np.hypot(east, north))
    at["altitude"] += up
    return upload._replace(meta=json.dumps(meta | {"vehicle": vehicle}).encode())


def work_off(mapper, batch):
    for upload in batch:
        mapper.accept(upload)
    while mapper.step():
        pass


def cloud(ledger):
    found = np.concatenate(list(voxels(ledger)[1]))
    return np.column_stack([found[axis] for axis in "xyz"])


def accuracy(data, scratch):
    drive = next(data.glob("drive/*/*_sync"))
    packed = list(uploads(source := open_source(drive), locator(source, drive), Packing("car", 0)))
    print(f"{len(packed)} uploads of at most {max(len(own.packed()) for own in packed) / 1000:.0f} kB")
    frames = list(open_source(drive).frames)
    poses = np.array([gps_pose(Position(**json.loads(own.meta)["position"]), None) for own in packed])
    origin, rig = poses[0, :3, 3].copy(), frames[0].rig
    poses[:, :3, 3] -= origin
    lines = [line.split(maxsplit=2) for line in (data / "drive" / "tracks.txt").read_text().splitlines()]
    boxes = [
        parse_labels([x[2] for x in lines if int(x[0]) == i], rig.label_from_camera).boxes for i in range(len(frames))
    ]
    boxes = [own[np.isin(own.label, CLASSES[:3])] for own in boxes]
    to_camera = kitti_lidar_pose(drive.parent / "calib_cam_to_cam.txt", rig)
    scans = [(int(path.stem), read_scan(path, to_camera)) for path in sorted(drive.glob("velodyne_points/data/*.bin"))]
    lidar = np.concatenate([moved(scan, poses[index]) for index, scan in scans])
    path, tree = KDTree(poses[:, :2, 3]), KDTree(lidar)

    def in_vehicles(points):
        inside = [
            own.contains(moved(points, np.linalg.inv(pose)), -0.1).any(0)
            for own, pose in zip(boxes[::5], poses[::5], strict=True)
        ]
        return np.any(inside, axis=0)

    def scored(name, ledger):
        points = cloud(ledger) - origin
        points, fit = points[path.query(points[:, :2])[0] < 20], np.eye(4)
        for reach in (2.0, 0.5):
            fit = small_gicp.align(lidar, points, fit, max_correspondence_distance=reach).T_target_source
        points = moved(points, fit)
        median, count = 100 * np.median(tree.query(points)[0]), in_vehicles(points).sum()
        print(
            f"{name}: {len(points)} voxels, median {median:.1f} cm from LiDAR, {count} in vehicles; {ledger.counts()}"
        )

    def new(name, **options):
        (scratch / name).mkdir()
        return Mapper(Ledger(scratch / name, create=True), **options)

    work_off(mapper := new("true", trust_gps=True), [own for first in range(3) for own in packed[first::3]])
    scored("true poses", mapper.ledger)
    for seed in range(2):
        mapper, rng, coverage = new(f"gps{seed}"), np.random.default_rng(seed), []
        for vehicle in range(3):
            error = (direction := rng.normal(size=3) * (1, 1, 0.5)) / np.linalg.norm(direction)
            work_off(
                mapper, [shifted(own, str(vehicle), *(error + rng.normal(0, 0.15, 3))) for own in packed[vehicle::3]]
            )
            coverage.append(len(cloud(mapper.ledger)))
        scored(f"1 m of GPS error, seed {seed}", mapper.ledger)
        print("  confident voxels after each vehicle:", coverage)

    pipeline, kept = Pipeline(), []  # the same voxels with nothing taken out, at the true poses
    for frame, pose in zip(frames, poses, strict=True):
        points = pipeline(frame.left, frame.right, frame.rig).cloud().points
        kept.append(np.unique(moved(points[points[:, 2] < 10], pose) // 0.1, axis=0))
    print(
        "without removal, within 10 m:",
        in_vehicles(0.1 * np.unique(np.concatenate(kept), axis=0) + 0.05).sum(),
        "in vehicles",
    )


def compression(data):
    pipeline, rows, counts = Pipeline(), [], []
    for frame in open_source(data / "kitti2015").frames:
        scene = pipeline(frame.left, frame.right, frame.rig)
        covers = rectangles(pipeline.parts.finder.detector, scene, frame.right)
        sent = compressed(blanked(frame.left, covers[0]), blanked(frame.right, covers[1]))
        truth = read_disparity(next((data / "kitti2015").glob(f"disp_noc*/{frame.name}.png")))
        v, u = np.indices(truth.shape)
        matching = (u - np.nan_to_num(truth)).round().astype(int).clip(0)
        truth[covered(truth.shape, covers[0]) | covered(truth.shape, covers[1])[v, matching]] = np.nan
        after = pipeline(*map(softened, map(decode_image, sent), covers, strict=True), frame.rig)
        rows.append(
            [sum(map(len, sent)) / 1000, *(disparity_errors(own.disparity, truth)[1] for own in (scene, after))]
        )
        counts.append(np.isfinite(truth).sum())
    _, before, after = np.mean(rows, 0)
    print("over all pixels: {1:.2f} before, {2:.2f} after".format(*np.average(rows, 0, counts)))
    print(f"images at most {np.max(rows, 0)[0]:.0f} kB; D1 outside the covers {before:.2f} before, {after:.2f} after")


def blanking(folder):
    detector, shares, areas = Pipeline().parts.finder.detector, [], []
    for frame in object_frames(folder):
        labels, image = read_labels(frame.labels), as_image(frame.left)
        tall = labels.boxes.box2d[:, 3] - labels.boxes.box2d[:, 1] > 40
        wanted = tall & (labels.occlusion <= 1) & np.isin(labels.boxes.label, (*CLASSES, "person_sitting", "tram"))
        if wanted.any():
            areas.append((mask := covered(image.shape, found_in(detector, image, frame.rig))).mean())
            shares += [
                mask[top : bottom + 1, left : right + 1].mean()
                for left, top, right, bottom in labels.boxes.box2d[wanted].astype(int)
            ]
    hidden = np.mean(np.array(shares) >= 0.9)
    print(f"{hidden:.1%} of {len(shares)} are nine tenths covered, with {np.mean(areas):.0%} of an image")


def growth(data, scratch):
    """The drive again and again, each time just past where it ended."""
    drive = next(data.glob("drive/*/*_sync"))
    packed = list(uploads(source := open_source(drive), locator(source, drive), Packing("car")))
    (scratch / "long").mkdir()
    mapper, pipeline = Mapper(Ledger(scratch / "long", create=True)), Pipeline()
    for lap in range(11):
        start, before = time.perf_counter(), mapper.seconds.copy()
        work_off(mapper, [shifted(own, "car", 100 * lap, 0) for own in packed])
        spent = 1000 * (time.perf_counter() - start) / len(packed)
        if lap in (1, 10):
            start = time.perf_counter()
            written = run(open_source(drive), pipeline, Outputs(scratch / "run")).written
            peer = 1000 * (time.perf_counter() - start) / written
            stages = {name: round(1000 * (own - before[name]) / len(packed)) for name, own in mapper.seconds.items()}
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"lap {lap}: {spent:.0f} ms a frame {stages}, run {peer:.0f} ms; peak {peak:.0f} MB")
        elif not lap:
            run(
                replace(open_source(drive), frames=list(open_source(drive).frames)[:3]),
                pipeline,
                Outputs(scratch / "run"),
            )
    for kind in ("uploads", "frames", "tiles"):
        size = sum(path.stat().st_size for path in (scratch / "long" / "files" / kind).rglob("*.*"))
        print(f"{kind}: {size / mapper.ledger.counts()['fused'] / 1000:.0f} kB a frame")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--blanking", type=Path)
    for flag in ("--accuracy", "--compression", "--growth"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if options.accuracy:
            accuracy(options.data, Path(temporary))
        if options.compression:
            compression(options.data)
        if options.blanking:
            blanking(options.blanking)
        if options.growth:
            growth(options.data, Path(temporary))
