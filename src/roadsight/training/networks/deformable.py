"""Deformable DETR's transformer (Zhu et al., 2021) in plain operators, so that it exports to ONNX.

A box is six shares of the image: a centre, and the distances from it to the left, top, right and bottom edges.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_HEADS, _POINTS, _LEVELS = 8, 4, 3
_FIRST_REACH = 0.05


class Memory(NamedTuple):
    tokens: Tensor  # (B, T, C): the levels' cells, end to end
    shapes: list[tuple[int, int]]


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers, each with its ReLU."""
    pairs = zip(widths, widths[1:], strict=False)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU())))


def corners(boxes: Tensor) -> Tensor:
    """Left, top, right and bottom (..., 4)."""
    return torch.cat([boxes[..., :2] - boxes[..., 2:4], boxes[..., :2] + boxes[..., 4:]], -1)


class Head(nn.Module):
    """A small network whose answer starts at `bias`, and is float32 under mixed precision too."""

    def __init__(self, width: int, hidden_layers: int, bias: Sequence[float]) -> None:
        super().__init__()
        self.hidden, self.output = mlp(*[width] * (hidden_layers + 1)), nn.Linear(width, len(bias))
        nn.init.normal_(self.output.weight, std=0.001)
        self.output.bias = nn.Parameter(torch.tensor(bias))

    def forward(self, state: Tensor) -> Tensor:
        hidden = self.hidden(state)
        with torch.autocast(state.device.type, enabled=False):
            return self.output(hidden.float())


class DeformableAttention(nn.Module):
    """Each query reads a few points of each level, at offsets from its centre that it chooses itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        angle = torch.arange(_HEADS) * 2 * torch.pi / _HEADS
        spokes = F.normalize(torch.stack([angle.cos(), angle.sin()], 1), p=torch.inf)
        star = spokes[:, None, None] * torch.arange(1, _POINTS + 1)[:, None].expand(_LEVELS, -1, -1)
        self.offsets = Head(width, 0, star.flatten().tolist())
        self.weights = Head(width, 0, [0.0] * (_HEADS * _LEVELS * _POINTS))
        self.value, self.merge = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, query: Tensor, centre: Tensor, step: Tensor, memory: Memory) -> Tensor:
        """`query` (B, Q, C) at `centre` (B, Q, 2). An offset of 1 moves by `step` (B, Q, levels, 2), as shares."""
        batch, count, width = query.shape
        offsets = self.offsets(query).view(batch, count, _HEADS, _LEVELS, _POINTS, 2)
        points = 2 * (centre[:, :, None, None, None] + offsets * step[:, :, None, :, None]) - 1
        points = points.permute(3, 0, 2, 4, 1, 5).flatten(1, 2)
        weights = self.weights(query).view(batch, count, _HEADS, -1).softmax(3)
        weights = weights.permute(0, 2, 3, 1).reshape(batch * _HEADS, 1, _LEVELS, _POINTS, count)
        values = self.value(memory.tokens).float().transpose(1, 2).split([h * w for h, w in memory.shapes], 2)
        read = sum(
            F.grid_sample(values[level].reshape(batch * _HEADS, -1, *shape), points[level], align_corners=False)
            * weights[:, :, level]
            for level, shape in enumerate(memory.shapes)
        )
        return self.merge(read.sum(2).view(batch, width, count).transpose(1, 2))  # type: ignore[union-attr]


class _Reader(nn.Module):
    """Deformable attention and a feed-forward network, each added to the state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention, self.feed = DeformableAttention(width), mlp(width, width).append(nn.Linear(width, width))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, state: Tensor, position: Tensor, centre: Tensor, step: Tensor, memory: Memory) -> Tensor:
        state = self.norm1(state + self.attention(state + position, centre, step, memory))
        return self.norm2(state + self.feed(state))


class Encoder(nn.Module):
    """One layer, in which every cell of three levels is a query."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.level, self.reader = nn.Parameter(torch.randn(_LEVELS, width)), _Reader(width)

    def forward(self, levels: Sequence[Tensor]) -> Memory:
        memory = Memory(torch.cat([x.flatten(2).transpose(1, 2) for x in levels], 1), [x.shape[2:] for x in levels])  # type: ignore[misc]
        width, device = self.level.shape[1], self.level.device
        frequency = 2 * torch.pi / 10000 ** (torch.arange(width // 4, device=device) * 4 / width)
        centres, positions = [], []
        for (rows, columns), level in zip(memory.shapes, self.level, strict=True):
            u, v = ((torch.arange(side, device=device) + 0.5) / side for side in (columns, rows))
            centres.append(torch.stack([u.repeat(rows), v.repeat_interleave(columns)], 1))
            phase = (centres[-1][..., None] * frequency).flatten(1)
            positions.append(torch.cat([phase.sin(), phase.cos()], 1) + level)
        cell = torch.tensor([[[(1 / columns, 1 / rows) for rows, columns in memory.shapes]]], device=device)
        tokens = self.reader(memory.tokens, torch.cat(positions), torch.cat(centres)[None], cell, memory)
        return Memory(tokens, memory.shapes)


class Queries(NamedTuple):
    """(B, groups × count, ...) each."""

    state: Tensor
    position: Tensor
    boxes: Tensor


class LearnedQueries(nn.Module):
    """Several groups while training, each of which is matched on its own (Group DETR), and the first one after."""

    def __init__(self, width: int, count: int, groups: int) -> None:
        super().__init__()
        self.count = count
        self.content = nn.Parameter(torch.randn(groups * count, 2 * width))
        spread = torch.quasirandom.SobolEngine(2).draw(groups * count) * torch.tensor([0.9, 0.5]) + torch.tensor(
            [0.05, 0.2]
        )
        self.anchors = nn.Parameter(F.pad(spread, (0, 4), value=_FIRST_REACH).logit())

    def forward(self, batch: int) -> Queries:
        used = slice(None if self.training else self.count)
        parts = (*self.content[used].chunk(2, 1), self.anchors[used].sigmoid())
        return Queries(*(part.expand(batch, -1, -1) for part in parts))


class DecoderLayer(nn.Module):
    """The queries of a group attend to each other, read the memory within their boxes, and refine the boxes."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.ask, self.tell, self.merge = nn.Linear(width, 2 * width), nn.Linear(width, width), nn.Linear(width, width)
        self.norm, self.reader, self.refine = nn.LayerNorm(width), _Reader(width), Head(width, 2, [0.0] * 6)

    def forward(self, queries: Queries, memory: Memory) -> Queries:
        state, position, boxes = queries
        query, key, value = (
            x.reshape(-1, self.count, _HEADS, x.shape[2] // _HEADS).transpose(1, 2)
            for x in (*self.ask(state + position).chunk(2, 2), self.tell(state))
        )
        heard = (query @ key.transpose(2, 3) / key.shape[3] ** 0.5).softmax(3) @ value
        state = self.norm(state + self.merge(heard.transpose(1, 2).reshape(state.shape)))
        step = (boxes[..., None, 2:4] + boxes[..., None, 4:]) / (2 * _POINTS)
        state = self.reader(state, position, boxes[..., :2], step, memory)
        boxes = boxes.clamp(1e-5, 1 - 1e-5)
        return Queries(state, position, ((boxes / (1 - boxes)).log() + self.refine(state)).sigmoid())


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, count: int) -> None:
        super().__init__()
        self.encoder = Encoder(width)
        self.layers = nn.ModuleList(DecoderLayer(width, count) for _ in range(layers))

    def forward(self, levels: Sequence[Tensor], queries: Queries) -> list[Queries]:
        """The queries after each layer."""
        memory, answers = self.encoder(levels), []
        for layer in self.layers:
            answers.append(layer(queries, memory))
            queries = answers[-1]._replace(boxes=answers[-1].boxes.detach())
        return answers
