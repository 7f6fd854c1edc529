"""The loss of the inspector."""

from torch import Tensor
from torch.nn import functional as F

from roadsight.training.data.people import NOBODY
from roadsight.training.detection_loss import overlap
from roadsight.training.networks.inspector import Inspector


def inspector_loss(inspector: Inspector, pictures: Tensor, kinds: Tensor, truth: Tensor) -> dict[str, Tensor]:
    logits, boxes = inspector(pictures)
    return answer_losses(logits, boxes, kinds, truth)


def answer_losses(logits: Tensor, boxes: Tensor, kinds: Tensor, truth: Tensor) -> dict[str, Tensor]:
    (iou, generalised), somebody = overlap(boxes, truth), kinds != NOBODY
    placed = (iou.detach() + 0.3).clamp(max=1) * (2 * iou.detach()).clamp(max=1)  # so that such boxes rank first
    wanted = F.one_hot(kinds, NOBODY + 1)[:, :NOBODY] * placed[:, None]
    return {
        "class": 4 * F.binary_cross_entropy_with_logits(logits, wanted),
        "box": 3 * (1 - generalised)[somebody].sum() / somebody.sum().clamp(min=1),
    }
