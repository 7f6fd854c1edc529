"""The stereo matcher: a correlation volume at 1/4 size, cleaned by a 2D U-Net."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.perception.volume import LEVELS
from roadsight.training.networks.blocks import ConvUnit, Residual

BLEND_WEIGHTS = 4 * 9  # each of a cell's four half-size pixels blends the nine cells around it
_LIFT = 1.6  # makes the volume unsigned, and then a runtime can join it to the features in 8 bits


def correlation(left: Tensor, right: Tensor, levels: int, past: int = 1) -> Tensor:
    """Dot products (rows, W, levels) of features (rows, W, C), from near to far, and `past` levels beyond infinity.

    Each row is cut into blocks, a block is multiplied with the stretch of the right row that it can match, and a
    reshape skews the product. That exports as a few large operators, where shifting would take one a level.
    """
    rows, columns, channels = left.shape
    blocks = (columns + levels - 1) // levels
    spare = blocks * levels - columns
    left = F.pad(left, (0, 0, 0, spare)).reshape(rows, blocks, levels, channels)
    right = F.pad(right, (0, 0, levels - 1 - past, spare + 1 + past)).reshape(rows, blocks + 1, levels, channels)
    product = left @ torch.cat([right[:, :-1], right[:, 1:]], 2).transpose(2, 3)
    skewed = F.pad(product.flatten(2), (0, levels)).reshape(rows, blocks * levels, 2 * levels + 1)
    return skewed[:, :columns, :levels]


def as_rows(maps: Tensor) -> Tensor:
    """Maps (B, C, H, W) as (B × H, W, C), which is how they lie in memory. A runtime then has nothing to reorder."""
    return maps.permute(0, 2, 3, 1).flatten(0, 1)


def as_maps(rows: Tensor, batch: int) -> Tensor:
    return rows.unflatten(0, (batch, -1)).permute(0, 3, 1, 2)


def _lowered(unit: ConvUnit, x: Tensor) -> Tensor:
    """What `unit` makes of `x` without the lift of its volume."""
    conv = unit.conv
    bias = -_LIFT * conv.weight[:, :LEVELS].sum((1, 2, 3))
    return F.relu(unit.bn(F.conv2d(x, conv.weight, bias, conv.stride, conv.padding)), inplace=True)


class Matcher(nn.Module):
    def __init__(self, features: int = 32, widths: tuple[int, ...] = (48, 64, 96, 128)) -> None:
        super().__init__()
        self.describe = nn.Sequential(ConvUnit(2, 16, 4, 2), ConvUnit(16, features, 3, 2), ConvUnit(features, features))
        self.embed = nn.Conv2d(features, features, 1)
        inputs = (LEVELS + features, *widths[1:])
        self.down = nn.ModuleList(
            nn.Sequential(ConvUnit(fine, coarse, 3, 2), ConvUnit(coarse, coarse))
            for fine, coarse in zip(inputs, widths[1:], strict=False)
        )
        self.bottom = Residual(widths[-1], widths[-1])
        self.skip = ConvUnit(inputs[0], widths[0], 1)
        self.narrow = nn.ModuleList(ConvUnit(coarse, fine, 1) for fine, coarse in zip(widths, widths[1:], strict=False))
        self.up = nn.ModuleList(ConvUnit(width, width) for width in widths[:-1])
        self.levels = nn.Conv2d(widths[0], LEVELS, 1)
        self.blend = nn.Conv2d(widths[0], BLEND_WEIGHTS, 1)
        self.sharpness = nn.Parameter(torch.tensor(0.4))

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the levels and of the blend weights, at 1/4 size.

        `views` (2B, 2, H, W) holds the left images and then the right, as local contrast and grey from 0 to 255.
        """
        described = self.describe((views - 128) / 64)
        embedded = as_rows(self.embed(described))
        channels = embedded.shape[2]  # of length 1, in the form that runtimes know as RMS norm
        scale = (embedded.square().mean(2, keepdim=True) + 1e-3 / channels).rsqrt().to(embedded.dtype)
        embedded = embedded * scale * embedded.new_full((channels,), channels**-0.5)
        pairs, rows = views.shape[0] // 2, embedded.shape[0] // 2
        volume = correlation(embedded[:rows], embedded[rows:], LEVELS)
        x = torch.cat([as_maps(F.relu(3 * volume + _LIFT), pairs), described[:pairs]], 1)
        first, second = self.down[0].children()
        assert isinstance(first, ConvUnit)
        skips = [_lowered(self.skip, x), x := second(_lowered(first, x))] + [x := down(x) for down in self.down[1:]]
        x = self.bottom(skips.pop())
        for level in reversed(range(len(skips))):
            x = self.up[level](skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2.0))
        return as_maps(as_rows(self.levels(x)) + 10 * self.sharpness * volume, pairs), self.blend(x)
