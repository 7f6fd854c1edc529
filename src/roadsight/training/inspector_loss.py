"""The loss of the inspector."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.training.data.people import NOBODY
from roadsight.training.detection_loss import overlap
from roadsight.training.networks.inspector import Inspector
from roadsight.training.networks.teacher import TEACHER_WIDTH, teacher

_HINT_WEIGHT = 20.0


class Pupil(nn.Module):
    """An inspector whose features must also predict a teacher's. Alone, it learns KITTI's few cyclists by heart."""

    def __init__(self, inspector: Inspector, examples: Tensor, device: torch.device) -> None:
        super().__init__()
        self.trunk, self.inspector = inspector.trunk, inspector  # the optimiser knows a pretrained trunk by its name
        self.hint = nn.Conv2d(self.trunk.widths[-1], TEACHER_WIDTH, 1).to(device)
        taught = teacher().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        features = taught(examples.to(device))[-1]
        mean = features.mean((0, 2, 3), keepdim=True)
        spread = (features - mean).std()
        self._wanted = lambda pictures: (taught(pictures)[-1] - mean) / spread

    def losses(self, pictures: Tensor, kinds: Tensor, truth: Tensor) -> dict[str, Tensor]:
        features = self.trunk(pictures)[-1]
        hint = _HINT_WEIGHT * F.mse_loss(self.hint(features).float(), self._wanted(pictures))
        return _answer_losses(*self.inspector.answer(features), kinds, truth) | {"hint": hint}


def inspector_loss(inspector: Inspector, pictures: Tensor, kinds: Tensor, truth: Tensor) -> dict[str, Tensor]:
    logits, boxes = inspector(pictures)
    return _answer_losses(logits, boxes, kinds, truth)


def _answer_losses(logits: Tensor, boxes: Tensor, kinds: Tensor, truth: Tensor) -> dict[str, Tensor]:
    (iou, generalised), somebody = overlap(boxes, truth), kinds != NOBODY
    placed = (iou.detach() + 0.3).clamp(max=1) * (2 * iou.detach()).clamp(max=1)  # so that such boxes rank first
    wanted = F.one_hot(kinds, NOBODY + 1)[:, :NOBODY] * placed[:, None]
    return {
        "class": 4 * F.binary_cross_entropy_with_logits(logits, wanted),
        "box": 3 * (1 - generalised)[somebody].sum() / somebody.sum().clamp(min=1),
    }
