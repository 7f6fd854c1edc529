"""The whole `compact` model, and the stages in which it is exported and run."""

import torch
from torch import Tensor, nn

from roadsight.perception.close_ups import PEOPLE
from roadsight.training.networks.appearance import AppearanceBranch
from roadsight.training.networks.blocks import ResNet, channels_first
from roadsight.training.networks.decoder import boxes_at, peaks
from roadsight.training.networks.fitter import Fitter
from roadsight.training.networks.foreground import ForegroundBranch
from roadsight.training.networks.inspector import Inspector
from roadsight.training.networks.matcher import Matcher
from roadsight.training.presets import CompactPreset

_PEOPLE_QUERIES = 6


class Compact(nn.Module):
    """The stages are apart because plain geometry runs between them. Images enter as uint8 (B, H, W, C)."""

    def __init__(self, preset: CompactPreset) -> None:
        super().__init__()
        self.preset = preset
        self.matcher = Matcher()
        trunk = ResNet(preset.trunk_depths, False, preset.trunk_inner_widths, preset.trunk_stem_width)
        self.appearance = AppearanceBranch(trunk, preset.appearance_width, len(preset.classes))
        self.foreground = ForegroundBranch(preset.foreground_widths, preset.foreground_width)
        self.fitter = Fitter(preset.patch_channels, preset.fitter_widths)
        self.inspector: Inspector | None = None
        if depths := preset.inspector_depths:
            self.inspector = Inspector(
                ResNet(depths, False, preset.inspector_inner_widths, preset.inspector_stem_width),
                preset.inspector_outlines,
            )

    def match(self, views: Tensor) -> tuple[Tensor, ...]:
        """Level logits and positive blend weights, channels last. Disparity itself would not survive bfloat16."""
        levels, blend = self.matcher(channels_first(views))
        return levels.permute(0, 2, 3, 1), blend.clamp(-30, 30).exp().permute(0, 2, 3, 1)

    def look(self, image: Tensor) -> tuple[Tensor, ...]:
        return self.appearance(channels_first(image))

    def feel(self, relief: Tensor) -> tuple[Tensor, ...]:
        return self.foreground(channels_first(relief))

    def decode(self, seen: Tensor, seen_maps: Tensor, felt: Tensor, felt_maps: Tensor) -> tuple[Tensor, ...]:
        """Both branches propose queries and answer them all: logits, boxes and attributes; then logits and boxes."""
        preset = self.preset
        proposed = [
            peaks(seen_maps[:, :-4], preset.appearance_queries),
            peaks(felt_maps[:, :-4], preset.foreground_queries),
        ]
        # The peak of a car would hide that of a person in front of it.
        if people := [seen_maps[:, index] for index, name in enumerate(preset.classes) if name in PEOPLE]:
            proposed[0] = torch.cat([proposed[0], peaks(torch.stack(people, 1), _PEOPLE_QUERIES)], 1)
        boxes = torch.cat([boxes_at(seen_maps[:, -4:], proposed[0]), boxes_at(felt_maps[:, -4:], proposed[1])], 1)
        cells = torch.cat(proposed, 1)
        return *self.appearance.decoder(seen, cells, boxes)[-1], *self.foreground.decoder(felt, cells, boxes)[-1][:2]

    def inspect(self, pictures: Tensor) -> tuple[Tensor, ...]:
        assert self.inspector
        return self.inspector(channels_first(pictures))

    def fit(self, patches: Tensor) -> tuple[Tensor, ...]:
        return (self.fitter(channels_first(patches)),)
