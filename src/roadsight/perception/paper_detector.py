"""Running a model of the `ddstereo` preset: its input, and boxes from its answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Boxes, Camera
from roadsight.geometry.boxes import wrap_angle
from roadsight.perception.detector import sigmoid
from roadsight.perception.scene import REPORTED_SCORE
from roadsight.rig import Rig
from roadsight.sources.images import resized, rgb

HEADING_BINS = 12
_SAME_RIG = 0.03  # KITTI's own calibrations differ by half of this from day to day


class PaperDetector:
    """`preset` holds the fields of a `DDStereoPreset`."""

    def __init__(self, preset: Mapping[str, Any]) -> None:
        self._preset, self.size = preset, (int(preset["size"][0]), int(preset["size"][1]))

    def camera(self, rig: Rig) -> Camera:
        """The camera of the network's input."""
        assert rig.size is not None
        top = self._top(rig.size[1])
        return rig.camera.cropped(0, top).scaled(self.size[0] / rig.size[0], self.size[1] / (rig.size[1] - top))

    def rig_values(self, rig: Rig) -> tuple[float, float, float]:
        camera = self.camera(rig)
        return float(camera.fx), float(camera.fy), float(rig.baseline_m)

    def check(self, rig: Rig) -> None:
        """The network answers in metres, so on another rig it would be wrong without any sign."""
        own, given = self._preset["rig"], self.rig_values(rig)
        if np.abs(np.divide(given, own) - 1).max() > _SAME_RIG or rig.optics or abs(rig.disparity_offset_px) > 0.5:
            first, second = (
                f"focal lengths {x:.0f} and {y:.0f} px and a baseline of {b:.3f} m" for x, y, b in (own, given)
            )
            raise InputError(
                f"a ddstereo model holds for one rectified rig, with no disparity offset. At its input size, this "
                f"model's has {first}, and this pair's {second}. Use the built-in model, or train one for this rig"
            )

    def views(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.stack([rgb(resized(view[self._top(len(view)) :], self.size)) for view in (left, right)])

    def box2d(self, box2d: np.ndarray, source: Camera, target: Camera) -> np.ndarray:
        """Boxes in one camera's pixels, in those of a scaled or cropped copy."""
        return target.project(source.unproject(box2d[:, ::2], box2d[:, 1::2])).reshape(-1, 4)

    def boxes(self, answers: Sequence[np.ndarray], rig: Rig) -> Boxes:
        """Every class of every query that passes the threshold, best first. There is no NMS."""
        assert rig.size is not None
        foreground, logits, box, size, heading, depth = (answer[0].astype(np.float64) for answer in answers)
        foreground, threshold = sigmoid(foreground[:, 0]), self._preset["threshold"]
        anomaly = _anomaly(foreground, logits, self._preset["anomaly"]) * (foreground >= threshold)
        chances = np.column_stack([sigmoid(logits[:, :-1]), anomaly])
        query, kind = np.nonzero((chances >= threshold) & (size > 0).all(1)[:, None])
        box, heading, (z, uncertainty) = box[query] * (self.size * 3), heading[query], depth[query].T

        camera, middle = self.camera(rig), box[:, :2] - 0.5
        center = camera.unproject(middle[:, 0], middle[:, 1], z)
        box2d = self.box2d(np.hstack([middle - box[:, 2:4], middle + box[:, 4:]]), camera, rig.camera)
        sector = heading[:, :HEADING_BINS].argmax(1)
        alpha = sector * 2 * np.pi / HEADING_BINS + heading[np.arange(len(query)), HEADING_BINS + sector]
        # The paper's score has no upper bound. This keeps its order, and reports all that passed the threshold.
        score = REPORTED_SCORE + (1 - REPORTED_SCORE) * sigmoid(np.log(chances[query, kind] + 1e-12) - uncertainty)
        boxes = Boxes(
            np.array(self._preset["classes"])[kind],
            score,
            anomaly[query],
            center,
            size[query],
            wrap_angle(alpha + np.arctan2(center[:, 0], center[:, 2])),
            np.clip(box2d, 0, (rig.size[0] - 1, rig.size[1] - 1) * 2),
        )
        return boxes[np.argsort(-score, kind="stable")]

    def _top(self, height: int) -> int:
        return round(height * self._preset["top_share"])


def _anomaly(foreground: np.ndarray, logits: np.ndarray, kind: str) -> np.ndarray:
    """The paper's equation 4, from 0 to 1."""
    best = logits[:, :-1].max(1)
    if kind == "maxlogit":
        return sigmoid(foreground - best)
    return np.maximum(foreground - (sigmoid(best) if kind == "mnpf" else 1 / np.exp(logits - best[:, None]).sum(1)), 0)
