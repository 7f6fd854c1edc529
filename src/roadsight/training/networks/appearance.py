"""The left-image branch: class, box, size and heading. It knows nothing of range."""

from collections.abc import Sequence

from torch import Tensor, nn

from roadsight.perception.attributes import attribute_count
from roadsight.training.networks.blocks import ConvUnit, ResNet, TopDown
from roadsight.training.networks.decoder import DenseHead, QueryDecoder


class AppearanceBranch(nn.Module):
    def __init__(self, depths: Sequence[int], inner_widths: Sequence[int], width: int, classes: int) -> None:
        super().__init__()
        self.trunk = ResNet(depths, inner_widths=inner_widths)
        self.neck = TopDown(self.trunk.widths[1:], width)
        self.finish = ConvUnit(width, width)
        self.head = DenseHead(width, classes)
        self.decoder = QueryDecoder(width, 256, 2, classes, attribute_count(classes))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Features and the dense head's maps at 1/8, of an RGB image (B, 3, H, W) from 0 to 255."""
        features = self.finish(self.neck(self.trunk(image)[1:]))
        return features, self.head(features)
