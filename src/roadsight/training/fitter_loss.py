"""The loss of the box fitter."""

import torch
from torch import Tensor
from torch.nn import functional as F

from roadsight.perception.patches import ELONGATION, FOOTPRINT, HEIGHT, OFFSET, QUALITY

_SAMPLES = 12  # along each side of a footprint


def fitter_loss(answers: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    """Mostly the overlap itself. The errors of centre and size still pull where there is none."""
    answers = answers.float()
    error = answers[:, :QUALITY] - wanted
    side, height = wanted[:, FOOTPRINT].exp(), wanted[:, HEIGHT].exp()
    offset = error[:, OFFSET].abs() / torch.stack([side, height, side], 1)
    size = 2 * error[:, FOOTPRINT].abs() + error[:, HEIGHT].abs() + 1.5 * error[:, ELONGATION].norm(dim=1)
    overlap = soft_overlap(answers, wanted)
    return {
        "centre": 0.6 * offset.log1p().sum(1).mean(),
        "size": 0.3 * size.mean(),
        "quality": F.binary_cross_entropy_with_logits(answers[:, QUALITY], overlap.detach()),
        "missed": (2 * (1 - overlap) + torch.sigmoid((0.5 - overlap) / 0.08)).mean(),
        "lost": 1.5 * torch.sigmoid((0.25 - overlap) / 0.06).mean(),
    }


def soft_overlap(answers: Tensor, wanted: Tensor) -> Tensor:
    """The 3D IoU of each answer with its truth, from points spread over its footprint, so that it has a gradient."""
    (centre, size, turn), (true_centre, true_size, true_turn) = _box(answers), _box(wanted)
    steps = (torch.arange(_SAMPLES, device=answers.device) + 0.5) / _SAMPLES - 0.5
    along, across = torch.cartesian_prod(steps, steps).T
    apart = centre - true_centre
    points = torch.complex(along * size[:, :1], across * size[:, 1:2]) / turn + torch.complex(
        apart[:, :1], apart[:, 2:]
    )
    shares = torch.view_as_real(points * true_turn).abs() / true_size[:, None, :2]
    inside = (0.5 + 8 * (0.5 - shares)).clamp(0, 1).prod(2).mean(1)
    heights = torch.stack([size[:, 2], true_size[:, 2], (size[:, 2] + true_size[:, 2]) / 2 - apart[:, 1].abs()])
    shared = inside * size[:, 0] * size[:, 1] * heights.amin(0).clamp(min=0)
    return (shared / (size.prod(1) + true_size.prod(1) - shared)).clamp(max=1)


def _box(answers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centre, size, and yaw as a complex number (N, 1)."""
    cos, sin = answers[:, ELONGATION].T
    stretch, yaw = (cos**2 + sin**2 + 1e-4).sqrt(), torch.atan2(sin, cos + 1e-6) / 2
    yaw = torch.lerp(yaw.detach(), yaw, (stretch.detach() / 0.15).clamp(max=1))  # a square's would swing wildly
    size = torch.stack([answers[:, FOOTPRINT] + stretch, answers[:, FOOTPRINT] - stretch, answers[:, HEIGHT]], 1)
    return answers[:, OFFSET], size.exp(), torch.exp(1j * yaw)[:, None]
