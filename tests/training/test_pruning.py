import pytest

torch = pytest.importorskip("torch")

from roadsight.training.models import pretrained
from roadsight.training.presets import CompactPreset
from roadsight.training.pruning import pruned


@torch.no_grad()
def test_channels_that_repeat_others_go_without_changing_the_answers():
    model = pretrained(CompactPreset(trunk_weights="", trunk_depths=(2, 1, 1, 1)), 0).eval()
    trunk = model.appearance.trunk
    for weights in [trunk.conv1.weight] + [block.conv1.weight for stage in trunk.stages for block in stage]:
        weights.copy_(weights[::4].repeat_interleave(4, 0) * torch.rand(len(weights), 1, 1, 1).add(0.5))
    images, others = 255 * torch.rand(2, 16, 3, 256, 448)
    narrow = pruned(model, [images]).eval()
    assert (narrow.preset.trunk_stem_width, narrow.preset.trunk_inner_widths) == (32, (32, 16, 64, 128, 192))
    for before, after in zip(model.appearance.trunk(others[:1]), narrow.appearance.trunk(others[:1]), strict=True):
        assert (after - before).norm() < 0.02 * before.norm()
