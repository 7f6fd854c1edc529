"""The rendered sites of the roadside benchmarks."""

import numpy as np

from roadsight.synthetic.gantry import Gantry, Mount
from roadsight.synthetic.traffic import queue

KINDS = ["car"] * 7 + ["van"] * 2 + ["truck", "bus", "articulated", "motorcycle", "towing"]
SITES = {
    "day": {"lanes": 2},
    "pinhole": {"mount": Mount(3.3, 6.2, "pinhole", toe_in=0.33, tilt=0.12)},
    "night": {"night": True},
    "queue": {"mount": Mount(3.5, 5.9, tilt=-0.08)},
}


def site(name, seed):
    """Fourteen vehicles."""
    rng, settings = np.random.default_rng([seed, list(SITES).index(name)]), SITES[name]
    kinds, traffic = list(rng.permutation(KINDS)), []
    for lane, own in enumerate(np.array_split(kinds, settings.get("lanes", 1))):
        traffic += queue(own, lane, rng, -1 if name == "pinhole" else 1, stopping=3 if name == "queue" else None)
    return Gantry(traffic, seed=int(rng.integers(2**31)), **settings)
