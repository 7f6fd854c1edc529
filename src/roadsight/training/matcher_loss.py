"""The matcher's loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from roadsight.perception.volume import LEVEL_PX, LEVELS, NEAREST_PX, PEAK_RADIUS


def half_size_disparity(logits: Tensor, blend: Tensor) -> Tensor:
    """Disparity (B, 2h, 2w) from logits (B, h, w, LEVELS) and blend logits (B, 36, h, w).

    This is the differentiable twin of `perception.volume.read_volume`, and a test holds the two together.
    """
    window = logits.argmax(3, keepdim=True) + torch.arange(-PEAK_RADIUS, PEAK_RADIUS + 1, device=logits.device)
    inside = window.clamp(0, LEVELS - 1)
    chance = logits.gather(3, inside).masked_fill(inside != window, -1e4).softmax(3)
    coarse = NEAREST_PX - LEVEL_PX * (chance * window).sum(3)
    batch, rows, columns = coarse.shape
    around = F.unfold(F.pad(coarse[:, None], (1, 1, 1, 1), "replicate"), 3).view(batch, 1, 9, rows, columns)
    weights = blend.contiguous().view(batch, 4, 9, rows, columns).softmax(2)
    return F.pixel_shuffle((weights * around).sum(2), 2)[:, 0]


def level_entropy(logits: Tensor, level: Tensor) -> Tensor:
    """Cross-entropy (..., K) of logits (..., levels) with K true levels, each shared by two whole ones."""
    level = level.clamp(0, logits.shape[-1] - 1.001)
    below, log_chance = level.long(), logits.log_softmax(-1)
    return -torch.lerp(log_chance.gather(-1, below), log_chance.gather(-1, below + 1), level - below)


def matcher_loss(logits: Tensor, blend: Tensor, truth: Tensor, weight: Tensor) -> dict[str, Tensor]:
    """Named losses against disparity (B, H/2, W/2), which counts by `weight` of the same shape."""
    with torch.autocast(logits.device.type, enabled=False):
        logits = logits.permute(0, 2, 3, 1).float()
        total = weight.sum().clamp(min=1)
        error = (half_size_disparity(logits, blend.float()) - truth).abs()
        level, share = (F.pixel_unshuffle(x[:, None], 2).permute(0, 2, 3, 1) for x in (truth, weight))
        entropy = level_entropy(logits, (NEAREST_PX - level) / LEVEL_PX)
        return {
            "volume": (entropy * share).sum() / total,
            # Logarithmic, so that wrong labels and wrong peaks do not drown the sub-pixel error.
            "disparity": (error.log1p() * weight).sum() / total,
            "outliers": ((error > 3) * weight).sum() / total,
        }
