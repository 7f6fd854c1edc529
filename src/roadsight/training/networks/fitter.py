"""The network that fits a box to a patch around an unknown obstacle."""

from torch import Tensor, nn

from roadsight.perception.patches import ANSWERS, CHANNELS, SIDE
from roadsight.training.networks.blocks import ConvUnit


class Fitter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = ((CHANNELS, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 64, 2))
        self.read = nn.Sequential(*(ConvUnit(inputs, outputs, 3, stride) for inputs, outputs, stride in steps))
        self.think = nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(64 * (SIDE // 8) ** 2, 128), nn.ReLU())
        self.output = nn.Linear(128, ANSWERS)

    def forward(self, patches: Tensor) -> Tensor:
        """Answers (B, ANSWERS) for patches (B, CHANNELS, SIDE, SIDE) from 0 to 255."""
        return self.output(self.think(self.read((patches - 128) / 64)))
