"""The loss of the inspector."""

from torch import Tensor
from torch.nn import functional as F

from roadsight.training.data.people import NOBODY
from roadsight.training.detection_loss import overlap
from roadsight.training.networks.inspector import Inspector


def inspector_loss(inspector: Inspector, pictures: Tensor, *truth: Tensor) -> dict[str, Tensor]:
    return answer_losses(inspector(pictures), *truth)


def answer_losses(answers: tuple[Tensor, ...], kinds: Tensor, truth: Tensor, seen: Tensor) -> dict[str, Tensor]:
    logits, *outlines, boxes = answers
    (iou, generalised), somebody = overlap(boxes, truth), kinds != NOBODY
    placed = (iou.detach() + 0.3).clamp(max=1) * (2 * iou.detach()).clamp(max=1)  # so that such boxes rank first
    wanted = F.one_hot(kinds, NOBODY + 1)[:, :NOBODY] * placed[:, None]
    losses = {
        "class": 4 * F.binary_cross_entropy_with_logits(logits, wanted),
        "box": 3 * (1 - generalised)[somebody].sum() / somebody.sum().clamp(min=1),
    }
    if outlines:
        entropy = F.binary_cross_entropy_with_logits(outlines[0], seen.flatten(1), reduction="none").mean(1)
        known = seen[:, 0, 0] >= 0
        losses["outline"] = 6 * entropy[known].sum() / known.sum().clamp(min=1)
    return losses
