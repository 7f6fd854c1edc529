"""Measure rendered traffic, and compare each vehicle with its mesh.

    python benchmarks/roadside.py OUT [--seeds 8 9] [--stereo outline] [--each]

The sites are rendered into OUT once, about 2 GB a seed. Seeds 0 to 7 were used for tuning.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from roadside_sites import SITES, site

from roadsight.roadside.measuring import Measuring
from roadsight.roadside.site import Site
from roadsight.synthetic.traffic import CLASSES

LIMITS = {"length": 3, "width": 3, "height": 3, "speed": 3, "volume": 6}


def compared(traffic, rows):
    """Each true vehicle with the row that is nearest in time in its lane, or None; and the rows that are left over."""
    rows, pairs = list(rows), []
    for passage in traffic:
        start = passage.time_at(-passage.mesh.size[1] / 2)
        near = [row for row in rows if abs(row["x"] - passage.x) < 1 and abs((row["time"] or 0) - start) < 0.3]
        pairs.append((passage, min(near, key=lambda row: abs((row["time"] or 0) - start), default=None)))
        rows = [row for row in rows if row is not pairs[-1][1]]
    return pairs, rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[8, 9])
    parser.add_argument("--stereo", default="outline")
    parser.add_argument("--sites", nargs="+", default=list(SITES))
    parser.add_argument("--each", action="store_true", help="print every vehicle")
    arguments = parser.parse_args()
    errors, named, extra = [], [], 0
    for seed, name in product(arguments.seeds, arguments.sites):
        gantry, folder = site(name, seed), arguments.out / f"{name}{seed}"
        if not (folder / "site.yaml").exists():
            gantry.write(folder, gantry.frames, ".pgm")
        measuring = Measuring(Site.load(folder / "site.yaml"), arguments.stereo)
        pairs, spare = compared(gantry.traffic, [vehicle.row(0) for vehicle in measuring.vehicles()])
        extra += len(spare)
        for passage, row in pairs:
            errors.append([100 * ((row[key] or 0) / passage.truth[key] - 1) if row else np.inf for key in LIMITS])
            named.append(bool(row) and row["class"] == CLASSES.get(passage.kind, passage.kind))
            if arguments.each:
                figures = "".join(f"{error:7.1f}" for error in errors[-1])
                print(f"{folder.name:<9}{passage.time:5.1f} {passage.kind:<12}{figures}  {row and row['class']}")
        for remark in spare + measuring.faults:
            print(f"{folder.name}: {remark}")
    within = np.abs(errors) <= list(LIMITS.values())
    missed = np.isinf(errors)[:, 0].sum()
    print(f"{len(errors)} vehicles: {missed} missed, {extra} extra, class right for {np.mean(named):.0%}")
    for (key, limit), share, median in zip(
        LIMITS.items(), within.mean(0), np.median(np.abs(errors), axis=0), strict=True
    ):
        print(f"  {key:<8}{share:5.0%} within {limit}%, median error {median:.1f}%")
    print(f"  all five {within.all(1).mean():.0%}")


if __name__ == "__main__":
    main()
