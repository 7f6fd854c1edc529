"""EuRoC's sensor.yaml: a file for each camera, with its pose on the body."""

from collections.abc import Sequence

import numpy as np

from roadsight.errors import InputError
from roadsight.rig.formats.kalibr import lens
from roadsight.rig.formats.parts import posed_rig
from roadsight.rig.formats.tree import Tree
from roadsight.rig.rig import Rig


def read(trees: Sequence[Tree]) -> Rig | None:
    if not all("T_BS" in tree for tree in trees):
        return None
    if len(trees) != 2:
        raise InputError(
            "a EuRoC calibration is two files. Give the left and then the right, each with its own --calib"
        )
    body_from_left, body_from_right = (tree.array("T_BS", 4, 4) for tree in trees)
    return posed_rig(lens(trees[0]), lens(trees[1]), np.linalg.pinv(body_from_right) @ body_from_left, trees[0].size())
