"""Whether a rig and its images are in order, and what range they are good for."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from roadsight.errors import InputError
from roadsight.perception.alignment import Alignment, aligned
from roadsight.perception.landmarks import ENOUGH, Landmarks, find_landmarks
from roadsight.perception.rectifier import Rectifier
from roadsight.perception.views import Views
from roadsight.perception.volume import NEAREST_PX
from roadsight.sources.frame import StereoFrame
from roadsight.sources.images import as_pair

ASSUMED_NOISE_PX = 0.25  # of disparity at the working size
_GOOD_ROWS_PX = 0.6
_USABLE_ERROR = 0.1
_DISTANCES_M = (0.25, 0.5, 1, 2, 5, 10, 20, 40, 80, 160)


@dataclass(frozen=True, eq=False)
class RigReport:
    frames: int
    row_error_px: float | None  # the median at the landmarks, before any correction; None where there are too few
    exposure_ratio: float
    usable_range_m: tuple[float, float]
    depth_error_m: dict[float, float]  # by distance, for ASSUMED_NOISE_PX
    faults: list[str]
    views: Views  # of the frame with the most landmarks
    landmarks: Landmarks

    @property
    def findings(self) -> list[str]:
        near, far = self.usable_range_m
        errors = ", ".join(f"{error:.2g} m at {distance:g} m" for distance, error in self.depth_error_m.items())
        return [
            *([f"Rows agree to {self.row_error_px:.2f} px."] if self.row_error_px is not None else []),
            f"The right view is {self.exposure_ratio:.2f} times as bright as the left.",
            f"Usable range: {near:.2g} m to {far:.3g} m, where the depth error reaches {_USABLE_ERROR:.0%}.",
            f"Depth error for {ASSUMED_NOISE_PX} px of disparity: {errors}.",
        ]


def check(frames: Iterable[StereoFrame]) -> RigReport:
    rectifier, seen, faults = Rectifier(), [], []
    for frame in frames:
        assert frame.rig
        pair = as_pair(frame.left, frame.right)
        rectify = rectifier.choose(frame.rig, *pair)
        views = Views.of(*rectify(*pair), rectify.rig)
        landmarks, input_px = find_landmarks(views), rectify.rig.camera.fx / views.rig.camera.fx
        seen.append((views, landmarks, input_px))
        try:
            aligned(views, landmarks, input_px, Alignment())
        except InputError as error:
            faults = [f"In frame {frame.name}, {error}."]
    views, landmarks, input_px = max(seen, key=lambda item: len(item[1]))
    row_error = None
    if len(landmarks) < ENOUGH:
        faults.append("The views share too little to be checked. Point both cameras at a lit, textured scene.")
    else:
        row_error = float(np.median(np.concatenate([np.abs(found.row_error) * px for _, found, px in seen])))
        if row_error > _GOOD_ROWS_PX * input_px and not faults:
            faults.append(f"The rows differ by {row_error:.1f} px. A camera has moved, so calibrate again.")
    exposure = float(np.median([item[0].exposure_ratio for item in seen]))
    if Alignment(exposure_ratio=exposure).unequal_exposure:
        faults.append("The cameras are exposed unequally. Give both the same exposure and gain.")

    stereo = views.rig.camera.fx * views.rig.baseline_m
    near = float(views.rig.depth_at(np.array(min(4 * NEAREST_PX, views.size[0] / 2))))
    far = _USABLE_ERROR * stereo / ASSUMED_NOISE_PX
    errors = {float(z): ASSUMED_NOISE_PX * z**2 / stereo for z in _DISTANCES_M if max(near, far / 50) <= z <= far}
    return RigReport(len(seen), row_error, exposure, (near, far), errors, faults, views, landmarks)
