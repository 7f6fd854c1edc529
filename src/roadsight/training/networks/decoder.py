"""Queries, and the decoder that both branches read them with.

A query is a cell of the feature map. The dense head proposes queries, and each decoder layer then reads a grid of
features inside the query's current box and refines the box.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STRIDE = 8
_GRID = 5
_CONTEXT = 1.25  # the grid spans this much of the box, so that it straddles the edges
_PRIOR_LOGIT = -4.0


class Decoded(NamedTuple):
    """What one decoder layer says of each query."""

    logits: Tensor  # (B, Q, classes)
    boxes: Tensor  # (B, Q, 4) left, top, right, bottom in input pixels
    attributes: Tensor  # (B, Q, attributes)


def peaks(heat: Tensor, count: int) -> Tensor:
    """The flat indices (B, count) of the highest local maxima of logits (B, classes, H, W)."""
    best = heat.amax(1, keepdim=True).float()
    is_peak = F.max_pool2d(best, 3, 1, 1) <= best
    return (best - 100.0 * ~is_peak).flatten(1).topk(count).indices


def at_cells(maps: Tensor, cells: Tensor) -> Tensor:
    """The values (B, Q, C) of maps (B, C, H, W) at flat indices (B, Q)."""
    return maps.flatten(2).gather(2, cells[:, None].expand(-1, maps.shape[1], -1)).transpose(1, 2)


def cell_centres(cells: Tensor, columns: int) -> Tensor:
    """The input pixel (..., 2) at the middle of each flat index."""
    row = ((cells + 0.5) / columns).floor()
    return (torch.stack([cells - row * columns, row], -1) + 0.5) * STRIDE - 0.5


def boxes_at(reach: Tensor, cells: Tensor) -> Tensor:
    """The boxes (B, Q, 4) that a map (B, 4, H, W) of log distances to the four edges gives at `cells`."""
    centre = cell_centres(cells, reach.shape[3])
    distance = 2 * STRIDE * at_cells(reach, cells).float().clamp(max=4.0).exp() - STRIDE / 4
    return torch.cat([centre - distance[..., :2], centre + distance[..., 2:]], -1)


class DenseHead(nn.Module):
    """For each cell, a logit a class that an object is centred there, and log distances to that object's edges."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.output = nn.Conv2d(width, classes + 4, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([_PRIOR_LOGIT] * classes + [0.0] * 4))

    def forward(self, features: Tensor) -> Tensor:
        return self.output(features)


class DecoderLayer(nn.Module):
    def __init__(self, channels: int, width: int, classes: int, attributes: int) -> None:
        super().__init__()
        self.classes = classes
        self.read = nn.Linear(channels * _GRID**2, width)
        self.shape = nn.Linear(2, width)
        self.norm1 = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.norm2 = nn.LayerNorm(width)
        self.output = nn.Linear(width, classes + 4 + attributes)
        nn.init.normal_(self.output.weight, std=0.002)
        self.output.bias = nn.Parameter(torch.tensor([_PRIOR_LOGIT] * classes + [0.0] * (4 + attributes)))

    def forward(self, state: Tensor, boxes: Tensor, features: Tensor) -> tuple[Tensor, Decoded]:
        centre, size = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=3.0)
        steps = torch.linspace(-_CONTEXT / 2, _CONTEXT / 2, _GRID, device=boxes.device)
        grid = torch.stack([steps.repeat(_GRID), steps.repeat_interleave(_GRID)], -1)
        points = (centre[:, :, None] + size[:, :, None] * grid + 0.5) * (2 / STRIDE)
        points = torch.stack([points[..., 0] / features.shape[3], points[..., 1] / features.shape[2]], -1) - 1
        seen = F.grid_sample(features, points, align_corners=False).permute(0, 2, 3, 1).flatten(2)
        state = self.norm1(state + self.read(seen) + self.shape((size / 32).log()))
        state = self.norm2(state + self.feed(state))
        with torch.autocast(state.device.type, enabled=False):
            answer = self.output(F.relu(state.float()))
        logits, nudge, attributes = (
            answer[..., : self.classes],
            answer[..., self.classes :][..., :4],
            answer[..., self.classes + 4 :],
        )
        return state, Decoded(logits, boxes + 0.25 * nudge * torch.cat([size, size], -1), attributes)


class QueryDecoder(nn.Module):
    """Decodes queries against one branch's features, and returns every layer's answer."""

    def __init__(self, channels: int, width: int, layers: int, classes: int, attributes: int) -> None:
        super().__init__()
        self.start = nn.Linear(channels, width)
        self.layers = nn.ModuleList(DecoderLayer(channels, width, classes, attributes) for _ in range(layers))

    def forward(self, features: Tensor, cells: Tensor, boxes: Tensor) -> list[Decoded]:
        features = features.float()
        state = self.start(at_cells(features, cells))
        answers = []
        for layer in self.layers:
            state, decoded = layer(state, boxes.detach(), features)
            answers.append(decoded)
            boxes = decoded.boxes
        return answers
