"""Open-set scoring, as DDStereo does it: every label outside the known classes is one class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.sources.labels import Labels

PAPER_CLASSES = ("car", "pedestrian", "cyclist")
OPEN_SET_OVERLAPS = (0.5, 0.25)  # for every class, beside KITTI's own


def with_unknowns(labels: Labels, known: Sequence[str]) -> Labels:
    names = labels.boxes.label
    return replace(labels, boxes=labels.boxes.relabelled(np.where(np.isin(names, [*known, DONT_CARE]), names, UNKNOWN)))
