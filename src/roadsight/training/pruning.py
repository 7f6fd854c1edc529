"""Narrowing a trained trunk so that what it gives changes as little as it can.

Inside a block, channels go one by one, as in Optimal Brain Surgeon (Hassibi and Stork, 1993), and the others are
refitted by least squares to stand in for them.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.training.networks.blocks import Residual, ResNet
from roadsight.training.networks.compact import Compact

_STEM_WIDTH = 32
_TAPS = 9
_PIXELS_A_BATCH = 6000
_DAMPING = 1e-3


def pruned(model: Compact, batches: Sequence[Tensor]) -> Compact:
    """A copy whose left branch has a narrower trunk, chosen on these images."""
    model = copy.deepcopy(model).eval()
    inner_widths = _narrow_trunk(model.appearance.trunk, batches)
    return _rebuilt(model, trunk_inner_widths=inner_widths, trunk_stem_width=_STEM_WIDTH)


def with_pruned_inspector(model: Compact, batches: Sequence[Tensor]) -> Compact:
    model = copy.deepcopy(model).eval()
    assert model.inspector
    inner_widths = _narrow_trunk(model.inspector.trunk, batches)
    return _rebuilt(model, inspector_inner_widths=inner_widths, inspector_stem_width=_STEM_WIDTH)


def _rebuilt(model: Compact, **shape: Any) -> Compact:
    result = Compact(replace(model.preset, **shape))
    result.load_state_dict(model.state_dict())
    return result


@torch.no_grad()
def _narrow_trunk(trunk: ResNet, batches: Sequence[Tensor]) -> tuple[int, ...]:
    """Narrow the stem, and each block between its two convolutions. Returns the widths that the blocks keep there."""
    if trunk.conv1.out_channels > _STEM_WIDTH:
        _narrow_stem(trunk, batches)
    inputs = [trunk.stem(images) for images in batches]
    blocks = [module for module in trunk.modules() if isinstance(module, Residual)]
    for block in blocks:
        outputs = block.conv2.out_channels
        # The blocks that open the three finer stages keep half, and the others three eighths, in steps of 16.
        width = outputs * (4 if block.conv1.in_channels < outputs <= 256 else 3) // 128 * 16
        if width < block.conv1.out_channels:
            _narrow(block, width, inputs)
        inputs = [block(x) for x in inputs]
    return tuple(block.conv1.out_channels for block in blocks)


def _narrow_stem(trunk: ResNet, batches: Sequence[Tensor]) -> None:
    """Keep the filters that best predict the others. The first block's shortcut and convolution then predict those."""
    values = torch.cat([trunk.stem(images).permute(0, 2, 3, 1).flatten(0, 2) for images in batches]).double()
    mean, covariance = values.mean(0), values.T.cov()
    left, kept = covariance.clone(), torch.zeros(len(mean), dtype=torch.bool)
    for _ in range(_STEM_WIDTH):
        channel = (left.square().sum(0) / (left.diagonal() + 1e-6)).masked_fill(kept, -1).argmax()
        left -= left[channel].outer(left[channel]) / (left[channel, channel] + 1e-9)
        kept[channel] = True
    mix = torch.linalg.lstsq(covariance[kept][:, kept], covariance[kept]).solution.T
    mix, offset = mix.float(), (mean - mix @ mean[kept]).float()

    block = trunk.stages[0][0]
    assert isinstance(block, Residual)
    narrow = Residual(_STEM_WIDTH, len(mean), inner=block.conv1.out_channels).eval()
    narrow.conv1.weight.copy_(torch.einsum("oihw,ik->okhw", block.conv1.weight, mix))
    block.bn1.get_buffer("running_mean").sub_(block.conv1.weight.sum((2, 3)) @ offset)
    shortcut = {"0.weight": mix[..., None, None], "1.weight": covariance.diagonal().sqrt(), "1.bias": mean}
    statistics = {"1.running_mean": mean - offset, "1.running_var": covariance.diagonal()}
    narrow.downsample.load_state_dict(shortcut | statistics, strict=False)
    block.conv1, block.downsample = narrow.conv1, narrow.downsample
    _keep(kept, trunk.conv1, trunk.bn1)


def _keep(kept: Tensor, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """Drop the other outputs of a convolution and its batch norm."""
    conv.out_channels = norm.num_features = int(kept.sum())
    for values in (conv.weight, norm.weight, norm.bias, *map(norm.get_buffer, ("running_mean", "running_var"))):
        values.data = values[kept]


def _narrow(block: Residual, width: int, inputs: Sequence[Tensor]) -> None:
    moments = torch.stack([_moments(block.inner(x)) for x in inputs]).mean(0).double()
    inverse = torch.linalg.inv(moments + _DAMPING * moments.diagonal().mean() * torch.eye(len(moments)))
    weights = block.conv2.weight.flatten(1).double()
    gain = block.bn2.weight / (block.bn2.get_buffer("running_var") + block.bn2.eps).sqrt()
    kept = torch.ones(block.conv1.out_channels, dtype=torch.bool)
    while kept.sum() > width:
        own = inverse.view(len(kept), _TAPS, len(kept), _TAPS).diagonal(dim1=0, dim2=2).permute(2, 0, 1)[kept]
        said = (gain[:, None] * weights).unflatten(1, (-1, _TAPS)).permute(1, 2, 0)[kept]
        channel = int(kept.nonzero()[(said * torch.linalg.solve(own, said)).sum((1, 2)).argmin()])
        taps = slice(_TAPS * channel, _TAPS * (channel + 1))
        shared = torch.linalg.solve(inverse[taps, taps], inverse[taps])
        for matrix in (weights, inverse):
            matrix.addmm_(matrix[:, taps].clone(), shared, alpha=-1)
        kept[channel] = False

    block.conv2.weight.data = weights.view(block.conv2.weight.shape)[:, kept].float()
    _keep(kept, block.conv1, block.bn1)


def _moments(maps: Tensor) -> Tensor:
    """The mean products of the values that a 3×3 convolution reads."""
    patches = F.unfold(maps, 3, padding=1).transpose(1, 2).flatten(0, 1)
    patches = patches[:: len(patches) // _PIXELS_A_BATCH | 1]
    return patches.T @ patches / len(patches)
