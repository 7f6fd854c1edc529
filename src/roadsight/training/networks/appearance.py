"""The left-image branch: class, box, size and heading. It knows nothing of range."""

from collections.abc import Sequence

from torch import Tensor, nn

from roadsight.perception.attributes import attribute_count
from roadsight.training.networks.blocks import ConvUnit, ResNet, TopDown
from roadsight.training.networks.decoder import DenseHead, QueryDecoder


class AppearanceBranch(nn.Module):
    def __init__(self, trunk: ResNet, width: int, classes: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.neck = TopDown(self.trunk.widths[1:], width)
        self.finish = ConvUnit(width, width)
        self.head = DenseHead(width, classes)
        self.decoder = QueryDecoder(width, 256, 2, classes, attribute_count(classes))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Features and the dense head's maps at 1/8, of an RGB image (B, 3, H, W) from 0 to 255."""
        return self.maps(self.trunk(image))

    def maps(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        features = self.finish(self.neck(levels[1:]))
        return features, self.head(features)
