"""Kalibr's camera chain. Of a longer chain, cam0 and cam1 are taken."""

from collections.abc import Sequence

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.parts import lens_of, posed_rig
from roadsight.rig.formats.tree import Tree
from roadsight.rig.rig import Rig


def read(trees: Sequence[Tree]) -> Rig | None:
    if len(trees) > 1 or "cam0" not in trees[0]:
        return None
    left, right = trees[0].branch("cam0"), trees[0].branch("cam1")
    return posed_rig(lens(left), lens(right), right.array("T_cn_cnm1", 4, 4), left.size())


def lens(tree: Tree) -> Lens:
    if (model := tree.word("camera_model", "pinhole")).lower() != "pinhole":
        raise InputError(f"the camera model {model!r} is not supported. Calibrate as pinhole-radtan or pinhole-equi")
    distortion = tree.array("distortion_coeffs distortion_coefficients", -1)
    return lens_of(tree.word("distortion_model"), Camera(*tree.array("intrinsics", 4).tolist()), distortion)
