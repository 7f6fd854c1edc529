"""How often small and awkwardly placed obstacles are reported.

    python benchmarks/obstacles.py PAIRS [--placed]

Small ones are rendered into the labelled KITTI pairs in PAIRS, on road that is seen at 20 m. The awkward ones stand in
rendered streets. An obstacle is found if an unknown is reported within 0.5 m across and 8% of its range.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight import Boxes, Pipeline
from roadsight.sources.images import as_pair, rgb
from roadsight.synthetic.demo import POSE, RIG
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.mesh import Mesh, tilt
from roadsight.synthetic.obstacles import Props, obstacle
from roadsight.synthetic.render import Light, Stage
from roadsight.synthetic.scenery import scenery
from roadsight.synthetic.street import AWAY, Actor
from roadsight.synthetic.vehicles import vehicle
from roadsight.training.data.frames import object_frames

HALF_WIDTH_M = 5.0


def sized(rng, height):
    """A random shape of this height, from 0.25 to 0.8 m long."""
    mesh = obstacle(rng)
    length, width, own = mesh.size
    scale = np.clip(length * height / own, max(0.25, height / 2), 0.8) / length
    return mesh.stretched((scale, height / own, max(scale, 0.2 / width)))


class Small(Props):
    def draw(self, rng):
        return sized(rng, self.height_m)


def is_found(center, scene):
    x, _, z = scene.objects.center[scene.objects.label == "unknown"].T
    return bool(np.any((np.abs(x / z - center[0] / center[2]) * center[2] < 0.5) & (np.abs(z / center[2] - 1) < 0.08)))


def small(pipeline, folder):
    found = {0.25: [], 0.15: []}
    for index, frame in enumerate(object_frames(folder)[::2]):
        pair, rng = as_pair(frame.left, frame.right), np.random.default_rng([5, index])
        if not (scene := pipeline(*pair, frame.rig)).road:
            continue
        points = scene.cloud().points.astype(float)
        near = (np.abs(points[:, 2] - 20) < 0.5) & (np.abs(points[:, 0]) < 3)
        spots = points[near & (np.abs(scene.road.height_of(points)) < 0.1)]
        for height, own in found.items() if len(spots) > 100 else ():
            views = [rgb(view).copy() for view in pair]
            present = Boxes.join([frame.boxes, scene.objects])
            added = insert_obstacles(views, scene.rig, spots, present, 2, rng, Small(height_m=height), scene.depth)
            after = pipeline(*views, frame.rig)
            own += [is_found(center, after) for center in added.center]
    for height, own in found.items():
        print(f"{100 * height:.0f} cm tall at 20 m: {np.mean(own):.0%} of {len(own)} found")


def placed(pipeline, where, seed):
    """One obstacle from 0.5 to 1 m tall, 12 to 24 m ahead."""
    rng = np.random.default_rng([6, seed])
    shape, z = sized(rng, rng.uniform(0.5, 1)), rng.uniform(12, 24)
    car = Actor("car", vehicle("car", rng), HALF_WIDTH_M - 1, z, AWAY)
    side, half = car.mesh.bounds[0][0], shape.size[0] / 2
    x = {"beside a parked car": side - half - 0.15, "at the kerb": HALF_WIDTH_M - half}.get(where, rng.uniform(0, 3))
    if where == "half hidden":  # its middle is on the ray past the car's far corner
        x = POSE.position[0] + (side - POSE.position[0]) * (z + 4.5) / (car.mesh.bounds[1][2] - 0.7)
        z += 4.5
    others = [car.mesh] if where in ("beside a parked car", "half hidden") else []
    world = Mesh.join([Actor("unknown", shape, x, z, 0).mesh, *others, scenery(HALF_WIDTH_M, rng)])
    center = np.array([x, -shape.size[2] / 2, z])
    if where == "on a slope":  # of 7%, up or down, from 9 m on
        rise, foot = tilt(rng.choice([-0.07, 0.07])), np.array([0, 0, 9.0])
        world = bent(world, foot, rise)
        center = (center - foot) @ rise.T + foot
    pair = Stage(world, Light.random(rng)).pair(RIG, POSE, rng)
    return is_found(POSE.to_camera(center), pipeline(pair.left, pair.right, RIG))


def bent(world, foot, rise):
    """The world as it is up to `foot`, and turned about it from there on."""
    before, after = (
        replace(world, corners=clip(world.corners, np.where([0, 0, 1], foot, sign * np.inf)))
        for clip, sign in ((np.minimum, 1), (np.maximum, -1))
    )
    ahead = world.corners[..., 2] - foot[2]
    before, after = (
        Mesh(part.corners[kept], part.normals[kept], part.materials[kept])
        for part, kept in ((before, ahead.min(1) < 0), (after, ahead.max(1) > 0))
    )
    return Mesh.join([before, after.moved(-foot).rotated(rise).moved(foot)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--placed", action="store_true")
    parser.add_argument("--model", default="builtin")
    options = parser.parse_args()
    pipeline = Pipeline(model=options.model)
    small(pipeline, options.pairs)
    for where in ("in the open", "half hidden", "beside a parked car", "at the kerb", "on a slope") * options.placed:
        print(f"{where}: {sum(placed(pipeline, where, seed) for seed in range(20))} of 20 found")


if __name__ == "__main__":
    main()
