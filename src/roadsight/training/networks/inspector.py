"""The network that says whether a close-up shows a pedestrian or a cyclist, and exactly where."""

import torch
from torch import Tensor, nn

from roadsight.perception.close_ups import PEOPLE, SIZE
from roadsight.training.networks.blocks import ConvUnit, ResNet


class Inspector(nn.Module):
    def __init__(self, trunk: ResNet) -> None:
        super().__init__()
        self.trunk = trunk
        self.narrow = ConvUnit(self.trunk.widths[-1], 64, 1)
        cells = SIZE[0] * SIZE[1] // 4 ** (len(trunk.stages) + 1)
        self.think = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * cells, 256), nn.ReLU())
        self.output = nn.Linear(256, len(PEOPLE) + 4)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-2.0] * len(PEOPLE) + [-0.7, -1.4, 0.7, 1.4]))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, people) and boxes (B, 4) in shares of the window, for RGB close-ups from 0 to 255."""
        return self.answer(self.trunk(pictures)[-1])

    def answer(self, features: Tensor) -> tuple[Tensor, Tensor]:
        answers = self.output(self.think(self.narrow(features))).float()
        return answers[:, :-4], answers[:, -4:] / 4
