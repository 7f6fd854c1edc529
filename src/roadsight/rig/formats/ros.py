"""ROS camera_info: a YAML file for each camera, or the messages in a bag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.parts import camera_of, lens_of
from roadsight.rig.formats.tree import Tree
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig


@dataclass(frozen=True, eq=False)
class CameraInfo:
    lens: Lens
    rectifying: np.ndarray  # (3, 3)
    projection: np.ndarray  # (3, 4)
    size: tuple[int, int] | None


def read(trees: Sequence[Tree]) -> Rig | None:
    if not all(tree.has("projection_matrix P") and tree.has("camera_matrix K") for tree in trees):
        return None
    if len(trees) != 2:
        raise InputError("a ROS calibration is two files. Give both, each with its own --calib")
    # The right camera's projection says that it is the right one, so the files may come in either order.
    left, right = sorted(map(_camera_info, trees), key=lambda info: -info.projection[0, 3])
    return rig_of(left, right)


def rig_of(left: CameraInfo, right: CameraInfo, rectified: bool = False) -> Rig:
    """Both readings of the images, raw and rectified, with the likelier one first."""
    if min(left.projection[0, 0], right.projection[0, 0]) <= 0 or left.projection[0, 3] == right.projection[0, 3]:
        raise InputError("the projection matrices hold no baseline, so the cameras were not calibrated as a pair")
    baseline = float(left.projection[0, 3] / left.projection[0, 0] - right.projection[0, 3] / right.projection[0, 0])
    flat = Rig(camera_of(left.projection), baseline, left.size, float(right.projection[0, 2] - left.projection[0, 2]))
    turns = [info.rectifying if info.rectifying.any() else np.eye(3) for info in (left, right)]
    if rectified or (np.allclose(turns, np.eye(3)) and not any(left.lens.distortion) and left.lens.model == "pinhole"):
        return flat
    raw = Rig.of(Optics.of(left.lens, right.lens, turns[1].T @ turns[0], -baseline * turns[1][0]), left.size)
    return replace(raw, modes=(flat,))


def _camera_info(tree: Tree) -> CameraInfo:
    camera = camera_of(tree.array("camera_matrix K", 3, 3))
    lens = lens_of(tree.word("distortion_model"), camera, tree.array("distortion_coefficients D", -1))
    return CameraInfo(
        lens, tree.array("rectification_matrix R", 3, 3), tree.array("projection_matrix P", 3, 4), tree.size()
    )
