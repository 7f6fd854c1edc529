"""What the readers of every format share."""

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens, LensModel
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_MODELS: dict[str, LensModel] = {
    **dict.fromkeys(
        ("pinhole", "plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none", ""), "pinhole"
    ),
    **dict.fromkeys(("fisheye", "equidistant", "equi", "kannala_brandt"), "fisheye"),
}


def shaped(values: np.ndarray, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """The values in `shape`, where (-1,) takes any number of them."""
    if shape != (-1,) and len(values) != (wanted := int(np.prod(shape))):
        raise InputError(f"{name} holds {len(values)} numbers and should hold {wanted}, with points as decimal marks")
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds a value that is not a finite number")
    return values.reshape(shape)


def camera_of(matrix: np.ndarray) -> Camera:
    """The camera of an intrinsic or projection matrix."""
    if np.abs(matrix[2, :2]).max() > 1e-6:
        raise InputError("a camera matrix must end in the row 0 0 1. This one may be transposed, as MATLAB has it")
    return Camera(*matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())


def lens_of(model: str, camera: Camera, distortion: np.ndarray) -> Lens:
    """A lens, by any of the names that its model goes by."""
    if model.lower() not in _MODELS:
        raise InputError(
            f"the lens model {model!r} is neither pinhole nor fisheye. Calibrate with `roadsight rig calibrate`"
        )
    return Lens(_MODELS[model.lower()], camera, tuple(distortion.tolist()) or (0.0,) * 4)


def posed_rig(left: Lens, right: Lens, right_from_left: np.ndarray, size: tuple[int, int] | None) -> Rig:
    """The rig of two lenses and the transform (4, 4) between them."""
    return Rig.of(Optics.of(left, right, right_from_left[:3, :3], right_from_left[:3, 3]), size)


def image_size(width: float, height: float) -> tuple[int, int]:
    if min(width, height) < 1:
        raise InputError(f"an image size of {width:g}×{height:g} is not possible")
    return round(width), round(height)


def metres_per_unit(unit: str | None, baseline: float, surely_metres: float) -> float:
    """For a format without a unit, in which a baseline under `surely_metres` needs none."""
    if unit is None and baseline >= surely_metres:
        raise InputError(f"the file has no unit, and its baseline is {baseline:.4g}. Say which with --unit m, cm or mm")
    if unit not in (None, *METRES):
        raise InputError(f"the unit must be m, cm or mm, not {unit!r}")
    return METRES[unit or "m"]
