"""The foreground branch: anything that stands on the road, from geometry alone."""

from collections.abc import Sequence

from torch import Tensor, nn

from roadsight.perception.relief import RELIEF_CHANNELS
from roadsight.training.networks.blocks import ConvUnit, TopDown
from roadsight.training.networks.decoder import DenseHead, QueryDecoder


class ForegroundBranch(nn.Module):
    def __init__(self, widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(ConvUnit(fine, coarse, 3, 2), ConvUnit(coarse, coarse))
            for fine, coarse in zip((RELIEF_CHANNELS, *widths), widths, strict=False)
        )
        self.neck = TopDown(widths[1:], width)
        self.head = DenseHead(width, 1)
        self.decoder = QueryDecoder(width, 128, 2, 1, 0)

    def forward(self, relief: Tensor) -> tuple[Tensor, Tensor]:
        """Features and the dense head's maps at 1/8 of the canvas, from its relief at 1/2 (B, C, H, W), 0 to 255."""
        x = (relief - 128) / 64
        features = self.neck([x := down(x) for down in self.down][1:])
        return features, self.head(features)
