"""The road's surface against its mesh, the seam between two pairs, and the time and memory that frames take.

python benchmarks/roadside_road.py OUT [--accuracy] [--speed] [--hour]
"""

import argparse
import resource
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import trimesh

from roadsight.evaluation.surface import evaluate_surface
from roadsight.geometry.poses import moved, rigid_fit
from roadsight.perception.parts import Parts
from roadsight.roadside.measuring import Measuring
from roadsight.roadside.overhead import FOCAL_PX
from roadsight.roadside.post import Post
from roadsight.roadside.site import Site
from roadsight.roadside.station import Station
from roadsight.roadside.surface import road_surface
from roadsight.sources.frame import Source, StereoFrame
from roadsight.streaming.bench import default_sgbm, milliseconds
from roadsight.synthetic.demo import demo_view
from roadsight.synthetic.gantry import Gantry, Mount
from roadsight.synthetic.traffic import queue

SEED = 5
UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # from the renderer's frame to one with z up


def station(gantry, pairs, focal_px=FOCAL_PX):
    rig = gantry.mount.calibration(np.random.default_rng(SEED))
    return Station.learn(Source([StereoFrame("", *pair, rig) for pair in pairs], len(pairs), True), focal_px)


def surveyed(gantry, overhead, lane=0):
    """The pose that six surveyed marks give, and the marks."""
    x, z = np.meshgrid(3.5 * lane + np.array([-2.0, 2]), (-2.5, 0, 2.5))
    marks = np.column_stack([x.ravel(), -gantry.level(x, z).ravel(), z.ravel()])
    pixels = gantry.mount.optics.project(gantry.mount.poses(3.5 * lane)[0].to_camera(marks))
    return rigid_fit(overhead.on_road(pixels), marks @ UP), pixels, marks @ UP


def accuracy(out):
    print("mm: mean, max and std by sampling, then by ray tracing")
    for baseline in (3.6, 3.3, 0.3):
        gantry = Gantry(mount=Mount(baseline, toe_in=baseline / 12), seed=SEED)
        pairs, corners = list(gantry.pairs(0, [0.0] * 24)), gantry.road.corners.reshape(-1, 3) @ UP
        mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
        # At a focal length of 160 px, the stretch of road that is scored spans 256 columns and 240 rows.
        for frames, focal_px in ((24, FOCAL_PX), (1, 160)):
            own = station(gantry, pairs[:frames], focal_px)
            for name in ("sgbm", "builtin", "edges"):
                surface = road_surface(
                    own.overhead, [side.road for side in own.backgrounds], Parts.load(None, name).matcher
                )
                results = evaluate_surface(moved(surface.points[surface.seen], surveyed(gantry, own.overhead)[0]), mesh)
                figures = "".join(f"{1000 * x:7.1f}" for r in results.values() for x in (r.mean, r.max, r.std))
                print(f"{baseline} m {frames:3} frames {name:<8}{figures}{surface.seen.sum():8} points")

    gantry = Gantry(lanes=2, seed=SEED)
    measuring = Measuring(Site.load(gantry.write(out / "tiles", 12, ".pgm")))
    cloud, seam = measuring.road().points, np.mean([pose[0, 3] for pose in measuring.poses])
    steps = []
    for y in np.arange(-3, 3, 0.5):
        strip = cloud[np.abs(cloud[:, 1] - y - 0.25) < 0.25]
        steps.append(
            np.subtract(*(strip[np.abs(strip[:, 0] - seam - side) < 0.04, 2].mean() for side in (-0.04, 0.04)))
        )
    x, z = np.meshgrid(1.75, np.linspace(-3, 3, 7))
    marks, placed = np.column_stack([x.ravel(), -gantry.level(x, z).ravel(), z.ravel()]), []
    for lane, (own, pose) in enumerate(zip(measuring.stations, measuring.poses, strict=True)):
        pixels = gantry.mount.optics.project(gantry.mount.poses(3.5 * lane)[0].to_camera(marks))
        placed.append(moved(own.overhead.on_road(pixels), pose))
    sideways = np.linalg.norm((placed[0] - placed[1])[:, :2], axis=1).max()
    print(f"seam: at most {1000 * np.abs(steps).max():.1f} mm in height and {1000 * sideways:.1f} mm sideways")


def speed(hour):
    gantry = Gantry(queue(("car", "articulated", "van"), 0, np.random.default_rng(SEED)), seed=SEED)
    pairs, empty = (
        list(gantry.pairs(0, np.arange(gantry.frames) / 25)),
        list(replace(gantry, traffic=()).pairs(0, [0.0] * 8)),
    )
    post = Post(station(gantry, pairs), np.array([[-1.4, 1.4], [-4.2, -1], [1, 4.2]]))
    street, clock = demo_view(), (step / 25 for step in range(10**9))
    peer, times = default_sgbm(street.left, street.right), {"a vehicle in view": [], "empty road": [], "SGBM": []}
    for pair in pairs + 6 * empty:
        spent = milliseconds(lambda pair=pair: post.take(*pair, next(clock), ""))
        times["a vehicle in view" if post.following else "empty road"].append(spent)
        times["SGBM"].append(milliseconds(peer))
    for name, own in times.items():
        print(f"{name:<20}median {np.median(own):6.1f} ms, 95th percentile {np.percentile(own, 95):6.1f}")
    counted = 0
    for minute in range(60 * hour):  # three vehicles each minute
        for pair in [*pairs, *islice(cycle(empty), 1500 - len(pairs))]:
            counted += len(post.take(*pair, next(clock), ""))
        if minute % 10 == 9:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{minute + 1} min: {counted} sightings, peak {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    for flag in ("--accuracy", "--speed", "--hour"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    if arguments.accuracy:
        accuracy(arguments.out)
    if arguments.speed or arguments.hour:
        speed(arguments.hour)
