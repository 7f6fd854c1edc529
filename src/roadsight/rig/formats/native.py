"""Roadsight's own rig and lens files: versioned YAML. docs/rigs.md describes them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from roadsight.errors import InputError
from roadsight.files import write_bytes
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.parts import lens_of
from roadsight.rig.formats.tree import Tree
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig

FORMAT_VERSION = 1
_RIG, _LENS = "roadsight_rig", "roadsight_lens"
_NAMES = {_RIG, "model", "size", "camera", "baseline_m", "disparity_offset_px", "left", "right", "rotation_vector_rad",
          "translation_m", "disparity_correction", "label_from_camera_m", "modes"}  # fmt: skip


def read(trees: Sequence[Tree]) -> Rig | None:
    if any(_LENS in tree for tree in trees):
        raise InputError("a lens file holds no pose. Make a rig of two with `roadsight rig pose`")
    if len(trees) > 1 or _RIG not in trees[0]:
        return None
    _check_version(trees[0], _RIG)
    modes = trees[0].values.get("modes", [])
    return replace(_rig(trees[0]), modes=tuple(_rig(Tree({"mode": mode}).branch("mode")) for mode in modes))


def read_lens(tree: Tree) -> tuple[Lens, tuple[int, int]]:
    if _LENS not in tree or not (size := tree.size()):
        raise InputError("this is not a lens file that `roadsight rig lens` wrote")
    _check_version(tree, _LENS)
    return _lens(tree.word("model"), tree.branch("lens")), size


def save_rig(rig: Rig, path: Path) -> None:
    modes = {"modes": [_rig_values(mode) for mode in rig.modes]} if rig.modes else {}
    _save({_RIG: FORMAT_VERSION, **_rig_values(rig), **modes}, path)


def save_lens(lens: Lens, size: tuple[int, int], path: Path) -> None:
    _save({_LENS: FORMAT_VERSION, "model": lens.model, "size": list(size), "lens": _lens_values(lens)}, path)


def _check_version(tree: Tree, name: str) -> None:
    if (version := tree.array(name).item()) != FORMAT_VERSION:
        raise InputError(f"format {version:g} needs a newer Roadsight")


def _rig(tree: Tree) -> Rig:
    if strange := tree.values.keys() - _NAMES:
        raise InputError(f"{min(strange)!r} means nothing in a rig file. docs/rigs.md lists the names")

    def optional(name: str, count: int, default: tuple[float, ...]) -> Any:
        return tuple(tree.array(name, count).tolist()) if name in tree else default

    if (model := tree.word("model", "rectified")) == "rectified":
        (offset,) = optional("disparity_offset_px", 1, (0.0,))
        rig = Rig(_camera(tree.branch("camera")), tree.array("baseline_m").item(), tree.size(), offset)
    else:
        pose = (tuple(tree.array(name, 3).tolist()) for name in ("rotation_vector_rad", "translation_m"))
        rig = Rig.of(Optics(_lens(model, tree.branch("left")), _lens(model, tree.branch("right")), *pose), tree.size())
    correction, label_from_camera = (
        optional("disparity_correction", -1, ()),
        optional("label_from_camera_m", 3, (0, 0, 0)),
    )
    return replace(rig, correction=correction, label_from_camera=label_from_camera)


def _camera(tree: Tree) -> Camera:
    return Camera(*(tree.array(name).item() for name in ("fx", "fy", "cx", "cy")))


def _lens(model: str, tree: Tree) -> Lens:
    return lens_of(model, _camera(tree), tree.array("distortion", -1))


def _rig_values(rig: Rig) -> dict[str, Any]:
    values: dict[str, Any] = {"model": rig.model, "size": rig.size and list(rig.size)}
    if optics := rig.optics:
        values |= {"left": _lens_values(optics.left), "right": _lens_values(optics.right)}
        values |= {"rotation_vector_rad": _plain(optics.rotation), "translation_m": _plain(optics.translation_m)}
    else:
        values |= {"camera": _camera_values(rig.camera), "baseline_m": float(rig.baseline_m)}
        values |= {"disparity_offset_px": float(rig.disparity_offset_px)}
    values["disparity_correction"] = _plain(rig.correction)
    values["label_from_camera_m"] = any(rig.label_from_camera) and _plain(rig.label_from_camera)
    return {name: value for name, value in values.items() if value}


def _camera_values(camera: Camera) -> dict[str, Any]:
    return {name: float(value) for name, value in asdict(camera).items()}


def _lens_values(lens: Lens) -> dict[str, Any]:
    return _camera_values(lens.camera) | {"distortion": _plain(lens.distortion)}


def _plain(values: Sequence[float]) -> list[float]:
    return np.array(values, float).tolist()


def _save(values: dict[str, Any], path: Path) -> None:
    write_bytes(path, yaml.safe_dump(values, sort_keys=False, default_flow_style=None, width=120).encode())
