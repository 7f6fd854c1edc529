"""The network that fits a box to a patch around an unknown obstacle."""

from collections.abc import Sequence

from torch import Tensor, nn

from roadsight.perception.patches import ANSWERS, SIDE
from roadsight.training.networks.blocks import ConvUnit

_STRIDES = (2, 1, 2, 1, 2)


class Fitter(nn.Module):
    """It reads the first `channels` of a patch. `widths` are those of its convolutions, and then of a hidden layer."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.channels, (*_, last, hidden) = channels, widths
        steps = zip((channels, *widths), widths, _STRIDES, strict=False)
        self.read = nn.Sequential(*(ConvUnit(inputs, outputs, 3, stride) for inputs, outputs, stride in steps))
        self.think = nn.Sequential(nn.Flatten(), nn.Dropout(0.1), nn.Linear(last * (SIDE // 8) ** 2, hidden), nn.ReLU())
        self.output = nn.Linear(hidden, ANSWERS)

    def forward(self, patches: Tensor) -> Tensor:
        """Answers (B, ANSWERS) for patches (B, C, SIDE, SIDE) from 0 to 255."""
        return self.output(self.think(self.read((patches[:, : self.channels] - 128) / 64)))
