"""The network that says whether a close-up shows a pedestrian or a cyclist, and exactly where."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.perception.close_ups import OUTLINE, PEOPLE, SIZE
from roadsight.training.networks.blocks import ConvUnit, ResNet, TopDown


class Inspector(nn.Module):
    def __init__(self, trunk: ResNet, outlines: bool) -> None:
        super().__init__()
        self.trunk = trunk
        self.narrow = ConvUnit(self.trunk.widths[-1], 64, 1)
        cells = SIZE[0] * SIZE[1] // 4 ** (len(trunk.stages) + 1)
        self.think = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * cells, 256), nn.ReLU())
        self.output = nn.Linear(256, len(PEOPLE) + 4)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-2.0] * len(PEOPLE) + [-0.7, -1.4, 0.7, 1.4]))
        self.outliner = _Outliner(trunk.widths[-2]) if outlines else None

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """Logits (B, people), any outlines, and boxes (B, 4) in shares of the window. Close-ups are RGB, to 255."""
        return self.answer(self.trunk(pictures))

    def answer(self, levels: Sequence[Tensor]) -> tuple[Tensor, ...]:
        thought = self.think(narrowed := self.narrow(levels[-1]))
        answers = self.output(thought).float()
        outlines = [self.outliner(levels[-2], narrowed, thought)] if self.outliner else []
        return answers[:, :-4], *outlines, answers[:, -4:] / 4


class _Outliner(nn.Module):
    """Logits (B, cells), row by row, of where that one person is in sight."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.features = TopDown((inputs, 64), 32)
        self.whose = nn.Linear(256, 8 * OUTLINE[0] * OUTLINE[1] // 4)
        self.merge = ConvUnit(32 + 8, 32)
        self.output = nn.Conv2d(32, 4, 1)

    def forward(self, fine: Tensor, coarse: Tensor, thought: Tensor) -> Tensor:
        features = self.features([fine, coarse])
        whose = self.whose(thought).relu().view(-1, 8, *features.shape[2:])
        return F.pixel_shuffle(self.output(self.merge(torch.cat([features, whose], 1))), 2).flatten(1).float()
