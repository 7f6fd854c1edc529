"""Narrowing a trained trunk inside its residual blocks, so that what they add changes as little as it can.

Channels go one by one, as in Optimal Brain Surgeon (Hassibi and Stork, 1993), and the others are refitted by least
squares to stand in for them.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from roadsight.training.networks.blocks import Residual
from roadsight.training.networks.compact import Compact

_TAPS = 9
_PIXELS_A_BATCH = 6000
_DAMPING = 1e-3


@torch.no_grad()
def pruned(model: Compact, batches: Sequence[Tensor]) -> Compact:
    """A copy with fewer channels between the two convolutions of each block, chosen on these images."""
    model = copy.deepcopy(model).eval()
    trunk = model.appearance.trunk
    inputs = [trunk.stem(images) for images in batches]
    inner_widths = []
    for block in [module for module in trunk.modules() if isinstance(module, Residual)]:
        outputs = block.conv2.out_channels
        # The blocks that open the neck's two finer levels keep more.
        inner_widths.append(width := outputs * (3 if block.conv1.in_channels < outputs <= 256 else 2) // 4)
        if width < block.conv1.out_channels:
            _narrow(block, width, inputs)
        inputs = [block(x) for x in inputs]
    result = Compact(replace(model.preset, trunk_inner_widths=tuple(inner_widths)))
    result.load_state_dict(model.state_dict())
    return result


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

    narrow = Residual(block.conv1.in_channels, block.conv2.out_channels, block.conv1.stride[0], width).eval()
    for name in ("conv1", "bn1"):
        values = getattr(block, name).state_dict()
        getattr(narrow, name).load_state_dict({key: x[kept] if x.ndim else x for key, x in values.items()})
    narrow.conv2.weight.copy_(weights.view(block.conv2.weight.shape)[:, kept])
    block.conv1, block.bn1, block.conv2 = narrow.conv1, narrow.bn1, narrow.conv2


def _moments(maps: Tensor) -> Tensor:
    """The mean products of the values that a 3×3 convolution reads."""
    patches = F.unfold(maps, 3, padding=1).transpose(1, 2).flatten(0, 1)
    patches = patches[:: len(patches) // _PIXELS_A_BATCH | 1]
    return patches.T @ patches / len(patches)
