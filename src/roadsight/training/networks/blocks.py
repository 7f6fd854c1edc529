"""Convolutional blocks that every network is built from."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ConvUnit(nn.Module):
    """Convolution, batch norm and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.bn = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn(self.conv(x)), inplace=True)


class Residual(nn.Module):
    """ResNet's basic block, with the parameter names of its published weights."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, inner: int | None = None) -> None:
        super().__init__()
        inner = inner or outputs
        self.conv1 = nn.Conv2d(inputs, inner, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(inner)
        self.conv2 = nn.Conv2d(inner, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1 or inputs != outputs:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def inner(self, x: Tensor) -> Tensor:
        return F.relu(self.bn1(self.conv1(x)), inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn2(self.conv2(self.inner(x))) + self.downsample(x), inplace=True)


class ResNet(nn.Module):
    """A ResNet trunk with `depths` basic blocks a stage. A pruned one has `inner_widths`, a block each.

    The stem and the first stage stay frozen, unless they are pruned.
    """

    def __init__(
        self, depths: Sequence[int], frozen_norm: bool = False, inner_widths: Sequence[int] = (), stem_width: int = 64
    ) -> None:
        super().__init__()
        self.widths = [64 << stage for stage in range(len(depths))]
        self.conv1 = nn.Conv2d(3, stem_width, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(stem_width)
        self.stages = []
        inner = iter(inner_widths)
        for stage, (depth, width) in enumerate(zip(depths, self.widths, strict=True)):
            shapes = [(width // 2, width, 2) if stage else (stem_width, width, 1)] + [(width, width, 1)] * (depth - 1)
            self.stages.append(nn.Sequential(*(Residual(*shape, next(inner, None)) for shape in shapes)))
            self.add_module(f"layer{stage + 1}", self.stages[-1])
        self.frozen = [] if inner_widths else [self.conv1, self.bn1, self.stages[0]]
        self.frozen += [module for module in self.modules() if frozen_norm and isinstance(module, nn.BatchNorm2d)]
        for module in self.frozen:
            module.requires_grad_(False)

    def train(self, mode: bool = True) -> ResNet:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def stem(self, image: Tensor) -> Tensor:
        mean = torch.tensor([123.675, 116.28, 103.53], device=image.device).view(1, 3, 1, 1)
        deviation = torch.tensor([58.395, 57.12, 57.375], device=image.device).view(1, 3, 1, 1)
        return F.max_pool2d(F.relu(self.bn1(self.conv1((image - mean) / deviation)), inplace=True), 3, 2, 1)

    def forward(self, image: Tensor) -> list[Tensor]:
        """Features at 1/4, 1/8 and so on, of an RGB image (B, 3, H, W) from 0 to 255."""
        x = self.stem(image)
        return [x := stage(x) for stage in self.stages]


def normed(*layers: nn.Module, width: int) -> nn.Sequential:
    """These layers and group norm, which treats a sample alike whatever else is in the batch."""
    return nn.Sequential(*layers, nn.GroupNorm(min(32, width // 4), width))


class InvertedResidual(nn.Module):
    """MobileNetV2's block: widen, filter each channel, and narrow again."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        wide, self.adds = 4 * inputs, stride == 1 and inputs == outputs
        self.body = normed(
            nn.Conv2d(inputs, wide, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(wide, wide, 3, stride, 1, groups=wide),
            nn.ReLU(inplace=True),
            nn.Conv2d(wide, outputs, 1),
            width=outputs,
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.adds else self.body(x)


def channels_first(images: Tensor) -> Tensor:
    """Floats (B, C, H, W) of images (B, H, W, C), which keep their channels last in memory."""
    return images.float().permute(0, 3, 1, 2)


class TopDown(nn.Module):
    """Merges features, each half the size of the one before, into `width` channels at the first one's size."""

    def __init__(self, inputs: Sequence[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(ConvUnit(channels, width, 1) for channels in inputs)
        self.merge = nn.ModuleList(ConvUnit(width, width) for _ in inputs[:-1])

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        x = self.lateral[-1](levels[-1])
        for level in reversed(range(len(self.merge))):
            x = self.merge[level](self.lateral[level](levels[level]) + F.interpolate(x, scale_factor=2.0))
        return x
