"""DDStereo's object depth map: a U-shaped network over the correlation volumes, gated by the left features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.training.networks.blocks import InvertedResidual, normed

BINS = 80  # and one more, for what is farther or is no object
_BLOCKS = (1, 1, 2, 1)  # at each scale, after the one that halves the size


def bin_of(depth: Tensor, farthest_m: float) -> Tensor:
    """Bins widen linearly with their number (Reading et al., 2021)."""
    return (((1 + 4 * depth / farthest_m * BINS * (BINS + 1)).sqrt() - 1) / 2).long().clamp(0, BINS)


def bin_depths(farthest_m: float, device: torch.device) -> Tensor:
    middle = (torch.arange(BINS + 1, device=device) + 0.5).clamp(max=BINS)
    return farthest_m * middle * (middle + 1) / (BINS * (BINS + 1))


class DepthMap(nn.Module):
    def __init__(self, steps: Sequence[int], widths: Sequence[int], features: int) -> None:
        super().__init__()
        pairs = list(zip(widths, widths[1:], strict=False))
        self.enter = nn.ModuleList(normed(nn.Conv2d(n, w, 1), width=w) for n, w in zip(steps, widths, strict=True))
        self.halve = nn.ModuleList(InvertedResidual(fine, coarse, 2) for fine, coarse in pairs)
        self.down = nn.ModuleList(
            nn.Sequential(*(InvertedResidual(w, w) for _ in range(n))) for n, w in zip(_BLOCKS, widths, strict=True)
        )
        self.gates = nn.ModuleList(nn.Conv2d(features, width, 1) for width in widths)
        self.narrow = nn.ModuleList(normed(nn.Conv2d(coarse, fine, 1), width=fine) for fine, coarse in pairs)
        self.up = nn.ModuleList(InvertedResidual(width, width) for width in widths[:-1])
        self.finish = normed(nn.Conv2d(widths[0], widths[0], 3, 1, 1), width=widths[0]).append(nn.ReLU())
        self.bins = nn.Conv2d(widths[0], BINS + 1, 1)

    def forward(self, volumes: Sequence[Tensor], left: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The aggregated volume, and logits of the depth bins, both at 1/4."""
        skips: list[Tensor] = []
        for level, volume in enumerate(volumes):
            x = self.enter[level](volume)
            x = self.down[level](x + self.halve[level - 1](skips[-1]) if level else x)
            skips.append(x * self.gates[level](left[level]).sigmoid())
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.up[level](skips[level] + F.interpolate(self.narrow[level](x), skips[level].shape[2:]))
        hidden = self.finish(x)
        with torch.autocast(x.device.type, enabled=False):  # metres do not survive bfloat16
            return x, self.bins(hidden.float())
