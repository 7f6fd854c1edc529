"""The loss of the box fitter."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from roadsight.geometry import Boxes
from roadsight.geometry.overlap import iou_bev_and_3d
from roadsight.perception.patches import ELONGATION, FOOTPRINT, HEIGHT, OFFSET, QUALITY, unit_boxes


def fitter_loss(answers: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    """Each error is weighed by the share of overlap that it costs."""
    answers = answers.float()
    error = answers[:, :QUALITY] - wanted
    side, height = wanted[:, FOOTPRINT].exp(), wanted[:, HEIGHT].exp()
    offset = error[:, OFFSET].abs() / torch.stack([side, height, side], 1)
    overlap = torch.from_numpy(_overlaps(answers.numpy(force=True), wanted.numpy(force=True))).to(answers)
    return {
        "centre": 2 * offset.log1p().sum(1).mean(),
        "size": (
            2 * error[:, FOOTPRINT].abs() + error[:, HEIGHT].abs() + 1.5 * error[:, ELONGATION].norm(dim=1)
        ).mean(),
        "quality": F.binary_cross_entropy_with_logits(answers[:, QUALITY], overlap),
        "missed": 1 - overlap.mean(),
    }


def _overlaps(answers: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    blank = np.zeros(len(wanted))
    apart = 1000.0 * np.arange(len(wanted))[:, None] * (1, 0, 0)  # so that each meets only its own truth
    boxes = [
        Boxes(blank, blank, blank, at + apart, size, yaw, blank) for at, size, yaw in map(unit_boxes, (answers, wanted))
    ]
    return np.diag(iou_bev_and_3d(*boxes)[1]).copy()
