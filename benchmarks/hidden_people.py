"""How often somebody half behind a post is reported within 1.5 m, in rendered streets.

    python benchmarks/hidden_people.py [--count 100]

They are 12 to 24 m away, and the post is 0.4 to 0.7 of the way there.
"""

import argparse
from dataclasses import replace

import numpy as np

from roadsight import Pipeline
from roadsight.synthetic.demo import POSE, RIG
from roadsight.synthetic.mesh import Material, Mesh, lathe
from roadsight.synthetic.people import cyclist, pedestrian
from roadsight.synthetic.render import Light, Stage
from roadsight.synthetic.scenery import scenery
from roadsight.synthetic.street import Actor


def is_reported(pipeline, rig, seed):
    rng = np.random.default_rng([9, seed])
    mesh, x, z = (pedestrian, cyclist)[seed % 2](rng), rng.uniform(-4, 4), rng.uniform(12, 24)
    share = rng.uniform(0.4, 0.7)
    radius = share * rng.uniform(0.1, 0.26)
    across = POSE.position[0] + share * (x - POSE.position[0]) + radius * rng.uniform(-1, 2)
    post = lathe([(radius, 0), (radius, 5)], Material(*[rng.uniform(0.1, 0.7)] * 3)).moved((across, 0, share * z))
    world = Mesh.join([Actor("", mesh, x, z, rng.uniform(-np.pi, np.pi)).mesh, post, scenery(5.0, rng)])
    pair = Stage(world, Light.random(rng)).pair(rig, POSE, rng)
    found = pipeline(pair.left, pair.right, rig).objects
    return np.any(np.linalg.norm(found.center - POSE.to_camera(np.array([x, -mesh.size[2] / 2, z])), axis=1) < 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--model", default="builtin")
    options = parser.parse_args()
    pipeline = Pipeline(model=options.model)
    for baseline in (0.54, 0.25):
        found = sum(is_reported(pipeline, replace(RIG, baseline_m=baseline), seed) for seed in range(options.count))
        print(f"baseline {baseline} m: {found} of {options.count} reported")


if __name__ == "__main__":
    main()
