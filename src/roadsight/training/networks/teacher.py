"""The trunk of DETR, which learned people and bicycles from COCO. It is used in training only."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from roadsight.hub import download
from roadsight.training.networks.blocks import ResNet

TEACHER_WIDTH = 1024
_WEIGHTS, _PREFIX = "facebook/detr-resnet-50", "model.backbone.conv_encoder.model."
_DEPTHS = (3, 4, 6)


class Bottleneck(nn.Module):
    """ResNet-50's block, with the parameter names of its published weights."""

    def __init__(self, inputs: int, inner: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, inner, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv2, self.bn2 = nn.Conv2d(inner, inner, 3, stride, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv3, self.bn3 = nn.Conv2d(inner, 4 * inner, 1, bias=False), nn.BatchNorm2d(4 * inner)
        self.downsample: nn.Module = nn.Identity()
        if inputs != 4 * inner:
            self.downsample = nn.Sequential(
                nn.Conv2d(inputs, 4 * inner, 1, stride, bias=False), nn.BatchNorm2d(4 * inner)
            )

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()

    def fuse(self) -> None:
        for number in "123":
            conv, norm = getattr(self, f"conv{number}"), getattr(self, f"bn{number}")
            self.add_module(f"conv{number}", fuse_conv_bn_eval(conv, norm))
            self.add_module(f"bn{number}", nn.Identity())


def teacher() -> ResNet:
    """Its stages down to 1/16, frozen."""
    trunk = ResNet([1] * len(_DEPTHS))
    for index, (stage, depth, inner) in enumerate(zip(trunk.stages, _DEPTHS, trunk.widths, strict=True)):
        stage[0] = Bottleneck(2 * inner, inner, 2) if index else Bottleneck(inner, inner)
        stage.extend(Bottleneck(4 * inner, inner) for _ in range(depth - 1))
    published = load_file(download(_WEIGHTS, "model.safetensors"))
    counters = {name: torch.tensor(0) for name in trunk.state_dict() if name.endswith("num_batches_tracked")}
    trunk.load_state_dict(counters | {name: published[_PREFIX + name] for name in trunk.state_dict().keys() - counters})
    for block in list(trunk.eval().modules()):
        if isinstance(block, Bottleneck):
            block.fuse()
    return trunk.requires_grad_(False)
