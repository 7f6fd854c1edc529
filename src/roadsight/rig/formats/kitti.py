"""KITTI's calibrations: object, tracking and odometry (`P2`), and raw and stereo (`P_rect_02`)."""

from dataclasses import replace

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.parts import camera_of, lens_of, posed_rig
from roadsight.rig.formats.text import Entries
from roadsight.rig.rig import Rig

# Against LiDAR, KITTI's colour pair measures 0.33 + 0.86 (u / 610 - 1)² px too little at column u, at fx = 721.5.
_COLOUR_CORRECTION = (0.33 / 721.5, 0.0, 0.86 * 721.5 / 610**2)
# That pair is recognised by what resizing leaves alone: its baseline on each recording day, and where camera 2 sits.
_COLOUR_BASELINES_M = (0.53273, 0.53726, 0.53014, 0.53790, 0.53233)
_COLOUR_OFFSET_M = -0.06


def read(entries: Entries, grey_pair: bool) -> Rig | None:
    prefix = next((start for start in ("P_rect_0", "P") if any(f"{start}{n}" in entries for n in range(4))), None)
    if prefix is None or "T" in entries:  # OpenCV's files have a P1 and a P2 too, beside their T
        return None
    first = 0 if grey_pair or not any(f"{prefix}{n}" in entries for n in (2, 3)) else 2
    left, right = (entries.array(f"{prefix}{n}", 3, 4) for n in (first, first + 1))
    if left[0, 0] <= 0 or not np.allclose(left[[0, 1, 1], [0, 1, 2]], right[[0, 1, 1], [0, 1, 2]], rtol=1e-3):
        raise InputError(
            f"{prefix}{first} and {prefix}{first + 1} are not a rectified pair with one positive focal length"
        )
    # The right matrix alone gives the distance to camera 0, which is not the left camera of the colour pair.
    baseline = float(left[0, 3] - right[0, 3]) / float(left[0, 0])
    rig = Rig(camera_of(left), baseline, entries.size(f"S_rect_0{first}"), float(right[0, 2] - left[0, 2]))
    x, y, z = (-np.linalg.solve(rig.camera.matrix, left[:, 3])).tolist()
    recognised = np.isclose(baseline, _COLOUR_BASELINES_M, atol=1e-4).any() and abs(x - _COLOUR_OFFSET_M) < 0.005
    rig = replace(rig, label_from_camera=(x, y, z), correction=_COLOUR_CORRECTION if recognised else ())
    if f"K_0{first}" not in entries or f"S_0{first}" not in entries:
        return rig
    lenses, poses = zip(*(_raw_camera(entries, f"_0{n}") for n in (first, first + 1)), strict=True)
    raw = posed_rig(lenses[0], lenses[1], poses[1] @ np.linalg.inv(poses[0]), entries.size(f"S_0{first}"))
    return replace(rig, modes=(replace(raw, label_from_camera=rig.label_from_camera, correction=rig.correction),))


def _raw_camera(entries: Entries, suffix: str) -> tuple[Lens, np.ndarray]:
    """A lens, and its pose from camera 0."""
    pose = np.eye(4)
    pose[:3] = np.column_stack([entries.array(f"R{suffix}", 3, 3), entries.array(f"T{suffix}", 3)])
    return lens_of("pinhole", camera_of(entries.array(f"K{suffix}", 3, 3)), entries.array(f"D{suffix}", 5)), pose


def camera_from_lidar(*files: Entries) -> np.ndarray | None:
    """The transform (3, 4) into the label frame, from an object, tracking or odometry file, or from both raw ones."""

    def first(names: tuple[str, ...], *shape: int) -> np.ndarray | None:
        return next((file.array(name, *shape) for file in files for name in names if name in file), None)

    mount, rotation = first(("Tr_velo_to_cam", "Tr_velo_cam", "Tr"), 3, 4), first(("R",), 3, 3)
    if mount is None and rotation is not None and (translation := first(("T",), 3)) is not None:
        mount = np.column_stack([rotation, translation])
    rectify = first(("R0_rect", "R_rect", "R_rect_00"), 3, 3)
    return mount if mount is None or rectify is None else rectify @ mount


def write(rig: Rig) -> str:
    """A rig as the text of an object calibration, with its size as the raw files have it."""
    left = rig.camera.matrix @ np.column_stack([np.eye(3), np.negative(rig.label_from_camera)])
    right = left.copy()
    right[0, 2:] += (rig.disparity_offset_px, -rig.camera.fx * rig.baseline_m)
    rows = (("P2", left), ("P3", right))
    lines = [f"{name}: {' '.join(f'{value:.9e}' for value in matrix.ravel())}\n" for name, matrix in rows]
    return "".join(lines) + (f"S_rect_02: {rig.size[0]} {rig.size[1]}\n" if rig.size else "")
