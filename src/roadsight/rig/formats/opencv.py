"""OpenCV's FileStorage, in one file or as intrinsics and extrinsics. It states neither a unit nor a lens model."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.rig.formats.parts import camera_of, lens_of, metres_per_unit
from roadsight.rig.formats.tree import Tree
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig

_MATRICES = ("K1 M1 cameraMatrix1 K_left cameraMatrixL", "K2 M2 cameraMatrix2 K_right cameraMatrixR")
_DISTORTIONS = ("D1 distCoeffs1 D_left distCoeffsL", "D2 distCoeffs2 D_right distCoeffsR")


def read(trees: Sequence[Tree], unit: str | None, lens: str | None) -> Rig | None:
    tree = Tree({name: value for part in trees for name, value in part.values.items()})
    if not (tree.has(_MATRICES[0]) or ("R" in tree and "T" in tree)):
        return None
    if not (tree.has(_MATRICES[0]) and "T" in tree):
        raise InputError(
            "this is half of an OpenCV calibration. Give intrinsics and extrinsics, each with its own --calib"
        )
    distortions = [tree.array(names, -1) for names in _DISTORTIONS]
    if lens is None and len(distortions[0]) == 4:
        raise InputError("four distortion coefficients fit both lens models. Say which with --lens pinhole or fisheye")
    left, right = (
        lens_of(lens or "pinhole", camera_of(tree.array(names, 3, 3)), distortion)
        for names, distortion in zip(_MATRICES, distortions, strict=True)
    )
    rotation, translation = tree.array("R", -1), tree.array("T", 3)
    rotation = cv2.Rodrigues(rotation)[0] if len(rotation) == 3 else tree.array("R", 3, 3)
    translation = translation * metres_per_unit(unit, float(np.linalg.norm(translation)), 1.0)
    return Rig.of(Optics.of(left, right, rotation, translation), tree.size())
