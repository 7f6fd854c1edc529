"""DDStereo as published: a foreground decoder on correlation, a 3D decoder on the left view, and a depth map."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from roadsight.perception.paper_detector import HEADING_BINS
from roadsight.training.networks.blocks import ResNet, channels_first, normed
from roadsight.training.networks.deformable import Head, LearnedQueries, Queries, Transformer
from roadsight.training.networks.depth_map import DepthMap, bin_depths
from roadsight.training.networks.matcher import as_maps, as_rows, correlation
from roadsight.training.presets import DDStereoPreset

_PRIOR_LOGIT = -4.6


class Shapes(NamedTuple):
    """What a layer of the foreground decoder says of each query."""

    logits: Tensor  # (B, Q, 1)
    boxes: Tensor  # (B, Q, 6)


class Objects(NamedTuple):
    """What a layer of the 3D decoder says of each query."""

    logits: Tensor  # (B, Q, classes)
    boxes: Tensor  # (B, Q, 6), about the projected 3D centre
    size: Tensor  # (B, Q, 3) length, width, height
    heading: Tensor  # (B, Q, 2 × HEADING_BINS) logits, and then each bin's residual
    depth: Tensor  # (B, Q, 2) metres, and the log of their uncertainty


class Answers(NamedTuple):
    shapes: list[Shapes]
    objects: list[Objects]
    depth_bins: Tensor  # (B, BINS + 1, H/4, W/4)
    disparity_levels: Tensor | None  # (B, steps, H/4, W/4), from 0 in steps of 4 px


class _ObjectHeads(nn.Module):
    def __init__(self, preset: DDStereoPreset) -> None:
        super().__init__()
        self.preset, width = preset, preset.width
        self.logits = Head(width, 0, [_PRIOR_LOGIT] * len(preset.classes))
        self.size, self.heading = Head(width, 1, [1.5] * 3), Head(width, 1, [0.0] * 2 * HEADING_BINS)
        self.depth = Head(width, 1, [2.0] + [3.0] * (preset.depth == "averaged"))

    def forward(self, queries: Queries, depth_map: Tensor) -> Objects:
        state, _, boxes = queries
        size, own = self.size(state), self.depth(state)
        depth = F.grid_sample(depth_map, 2 * boxes[:, :, None, :2].detach() - 1, "bilinear", "border", False)[:, 0]
        if self.preset.depth == "averaged":  # MonoDETR's mean of the sampled, a regressed and the geometric depth
            assert self.preset.rig is not None
            height_px = ((boxes[..., 3:4] + boxes[..., 5:]) * self.preset.size[1]).clamp(min=1)
            depth = (depth + own[..., 1:].exp() + self.preset.rig[1] * size[..., 2:] / height_px) / 3
        return Objects(self.logits(state), boxes, size, self.heading(state), torch.cat([depth, own[..., :1]], 2))


class DDStereo(nn.Module):
    def __init__(self, preset: DDStereoPreset) -> None:
        super().__init__()
        self.preset, width, steps, layers = preset, preset.width, preset.correlation_steps, preset.decoder_layers
        self.trunk = ResNet(preset.trunk_depths, frozen_norm=True)
        self.project = nn.ModuleList(normed(nn.Conv2d(inputs, width, 1), width=width) for inputs in self.trunk.widths)
        self.project.append(normed(nn.Conv2d(self.trunk.widths[-1], width, 3, 2, 1), width=width))
        self.depth_map = DepthMap(steps, preset.depth_widths, width)
        self.disparity = nn.Conv2d(preset.depth_widths[0], steps[0], 3, 1, 1) if preset.disparity_loss else None
        sets = 2 if preset.queries == "independent" and preset.decoders == 2 else 1
        self.queries = nn.ModuleList(
            LearnedQueries(width, preset.query_count, preset.query_groups) for _ in range(sets)
        )
        if preset.decoders == 2:
            self.lift = nn.ModuleList(normed(nn.Conv2d(count, width, 1), width=width) for count in steps[1:])
            self.foreground = Transformer(width, layers, preset.query_count)
        self.appearance = Transformer(width, layers, preset.query_count)
        self.shape_heads = nn.ModuleList(Head(width, 0, [_PRIOR_LOGIT]) for _ in range(layers))
        self.object_heads = nn.ModuleList(_ObjectHeads(preset) for _ in range(layers))

    def forward(self, views: Tensor) -> Answers:
        """`views` (2B, H, W, 3) holds the left RGB images and then the right."""
        pairs, preset = views.shape[0] // 2, self.preset
        stages = self.trunk(channels_first(views))
        levels = [project(x) for project, x in zip(self.project, [*stages, stages[-1]], strict=True)]
        left = [x[:pairs] for x in levels]
        volumes = [
            as_maps(correlation(as_rows(x[:pairs]), as_rows(x[pairs:]), steps, past=0), pairs) / preset.width
            for x, steps in zip(levels, preset.correlation_steps, strict=True)
        ]
        aggregated, bins = self.depth_map(volumes, left)
        depth_map = (bins.softmax(1) * bin_depths(preset.farthest_m, bins.device)[:, None, None]).sum(1, keepdim=True)

        queries = self.queries[-1](pairs)
        if preset.decoders == 2:
            lifted = [lift(volume) for lift, volume in zip(self.lift, volumes[1:], strict=True)]
            felt = self.foreground(lifted, self.queries[0](pairs))
            if preset.queries == "cascaded":
                queries = felt[-1]._replace(boxes=felt[-1].boxes.detach())
        seen = self.appearance(left[1:], queries)
        felt = felt if preset.decoders == 2 else seen
        return Answers(
            [Shapes(head(x.state), x.boxes) for head, x in zip(self.shape_heads, felt, strict=True)],
            [heads(x, depth_map) for heads, x in zip(self.object_heads, seen, strict=True)],
            bins,
            self.disparity(aggregated) if self.disparity and self.training else None,
        )

    def detect(self, views: Tensor) -> tuple[Tensor, ...]:
        """The exported stage: the last layers' answers."""
        answers = self(views)
        return answers.shapes[-1].logits, *answers.objects[-1]
