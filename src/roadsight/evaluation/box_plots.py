"""Precision against recall, and AP by distance, with a picture for each class."""

import re
from pathlib import Path

import numpy as np

from roadsight.evaluation.average_precision import METRICS, Scores
from roadsight.plots import panels


def draw_box_plots(scores: Scores, bands: dict[str, Scores], folder: Path) -> None:
    for name, overlaps in scores.table.items():
        with panels(folder / (re.sub(r"[^\w-]", "_", name.lower()) + ".png"), len(overlaps) + 1) as (*curves, distance):
            for axis, (overlap, metrics) in zip(curves, overlaps.items(), strict=True):
                for metric in METRICS:
                    label = f"{metric.upper()}: AP {metrics[metric]['R40'][1]:.1f}"
                    axis.plot(np.linspace(0, 1, 41), scores.precision[name, overlap, metric][1], label=label)
                axis.set(title=f"{name}, IoU {overlap}, moderate", xlabel="recall", ylabel="precision", ylim=(0, 1.02))
                axis.legend()
                heights = [part.headline("3d").get(f"{name} AP3D {overlap}", np.nan) for part in bands.values()]
                distance.plot(heights, "o-", label=f"IoU {overlap}")
            ticks = [f"{band} m\n({part.counts.get(name, [0, 0])[1]})" for band, part in bands.items()]
            distance.set_xticks(range(len(ticks)), ticks)
            distance.set(title="AP3D by distance", xlabel="(labels; 40 or fewer cannot reach 100)", ylim=(0, 102))
            distance.legend()
