"""Networks whose features must also predict a teacher's. Alone, they learn KITTI's few people by heart."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.training.detection_loss import Targets, maps_loss
from roadsight.training.inspector_loss import answer_losses
from roadsight.training.networks.appearance import AppearanceBranch
from roadsight.training.networks.blocks import ResNet
from roadsight.training.networks.inspector import Inspector
from roadsight.training.networks.teacher import TEACHER_WIDTH, teacher

_LEVEL = 2  # of the trunks, at 1/16
_RIDGE = 0.05


class _Pupil(nn.Module):
    def __init__(self, trunk: ResNet, examples: Tensor, device: torch.device) -> None:
        super().__init__()
        self.trunk = trunk  # the optimiser knows a pretrained trunk by its name
        self.hint = nn.Conv2d(trunk.widths[_LEVEL], TEACHER_WIDTH, 1).to(device)
        taught = teacher().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        features = taught(examples.to(device))[_LEVEL]
        mean = features.mean((0, 2, 3), keepdim=True)
        spread = (features - mean).std()
        self.wanted = lambda pictures: (taught(pictures)[_LEVEL] - mean) / spread
        self._start_hint(examples.to(device), (features - mean) / spread)

    @torch.no_grad()
    def _start_hint(self, examples: Tensor, wanted: Tensor) -> None:
        """By ridge regression, since the errors of a random layer would undo a trunk that is trained already."""
        own = copy.deepcopy(self.trunk).to(examples.device).eval()(examples)[_LEVEL]
        own, wanted = (maps.movedim(1, -1).flatten(0, 2) for maps in (own, wanted))
        centred = own - own.mean(0)
        gram = centred.T @ centred
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
        weight = torch.linalg.solve(gram, centred.T @ wanted)
        self.hint.weight.copy_(weight.T[..., None, None])
        self.hint.bias = nn.Parameter(-own.mean(0) @ weight)

    def hint_loss(self, pictures: Tensor, levels: list[Tensor]) -> Tensor:
        """The teacher costs more than a pupil, so it sees half of each batch."""
        half = (len(pictures) + 1) // 2
        return F.mse_loss(self.hint(levels[_LEVEL][:half]).float(), self.wanted(pictures[:half]))


class InspectorPupil(_Pupil):
    def __init__(self, inspector: Inspector, examples: Tensor, device: torch.device) -> None:
        super().__init__(inspector.trunk, examples, device)
        self.inspector = inspector

    def losses(self, pictures: Tensor, *truth: Tensor) -> dict[str, Tensor]:
        levels = self.trunk(pictures)
        return answer_losses(self.inspector.answer(levels), *truth) | {"hint": 20 * self.hint_loss(pictures, levels)}


class AppearancePupil(_Pupil):
    def __init__(self, branch: AppearanceBranch, examples: Tensor, device: torch.device) -> None:
        super().__init__(branch.trunk, examples, device)
        self.branch = branch

    def losses(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        levels = self.trunk(images)
        hint = 12 * self.hint_loss(images, levels)
        return maps_loss(self.branch.decoder, *self.branch.maps(levels), targets) | {"hint": hint}
