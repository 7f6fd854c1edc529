"""Making a preset's model, and what it costs."""

from dataclasses import replace

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from roadsight.errors import InputError
from roadsight.hub import download
from roadsight.perception import close_ups
from roadsight.perception.detector import AT_ONCE
from roadsight.perception.patches import SIDE
from roadsight.perception.relief import RELIEF_CHANNELS
from roadsight.training.networks.blocks import ResNet
from roadsight.training.networks.compact import Compact
from roadsight.training.networks.ddstereo import DDStereo
from roadsight.training.presets import DDStereoPreset, Preset

Model = Compact | DDStereo
_INSPECTOR_WEIGHTS, _INSPECTOR_DEPTHS = "timm/resnet18.tv_in1k", (2, 2, 2)
_KITTI_PAIR, _KITTI_CANVAS = (1248, 384), (992, 224)  # what the compact model's stages get of a KITTI frame


def build(preset: Preset) -> Model:
    return DDStereo(preset) if isinstance(preset, DDStereoPreset) else Compact(preset)


def pretrained(preset: Preset, seed: int) -> Model:
    """A new model, with ImageNet weights in its trunk unless `trunk_weights` is empty."""
    torch.manual_seed(seed)
    model = build(preset)
    if preset.trunk_weights:
        _load_published(model.trunk if isinstance(model, DDStereo) else model.appearance.trunk, preset.trunk_weights)
    return model


def with_inspector(model: Compact, seed: int) -> Compact:
    """A copy with an inspector that has only ImageNet's weights."""
    torch.manual_seed(seed)
    changed = Compact(replace(model.preset, inspector_depths=_INSPECTOR_DEPTHS, inspector_outlines=True))
    changed.load_state_dict(model.state_dict(), strict=False)
    assert changed.inspector
    _load_published(changed.inspector.trunk, _INSPECTOR_WEIGHTS)
    return changed


def _load_published(trunk: ResNet, name: str) -> None:
    published = load_file(download(name, "model.safetensors"))
    try:
        trunk.load_state_dict({key: published[key] for key in trunk.state_dict()})
    except KeyError, RuntimeError:
        raise InputError(f"{name} is no ResNet with {tuple(map(len, trunk.stages))} basic blocks") from None


def example_inputs(
    model: Model, pair: tuple[int, int] = (448, 128), canvas: tuple[int, int] = (448, 128)
) -> dict[str, tuple[Tensor, ...]]:
    """Random inputs for each stage. The sizes are for the compact model, which takes any."""
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randint(0, 256, shape, dtype=torch.uint8, generator=generator)

    if isinstance(model, DDStereo):
        return {"detect": (noise(2, *model.preset.size[::-1], 3),)}
    image, relief = noise(1, *canvas[::-1], 3), noise(1, canvas[1] // 2, canvas[0] // 2, RELIEF_CHANNELS)
    with torch.no_grad():
        maps = tuple(x.contiguous() for x in (*model.look(image), *model.feel(relief)))
    return {
        "match": (noise(2, *pair[::-1], 2),),
        "look": (image,),
        "feel": (relief,),
        "decode": maps,
        "fit": (noise(AT_ONCE, SIDE, SIDE, model.preset.patch_channels),),
    } | ({"inspect": (noise(AT_ONCE, *close_ups.SIZE[::-1], 3),)} if model.inspector else {})


def cost(model: Model) -> dict[str, float]:
    """Parameters, and the billions of multiply-adds in the convolutions and matrix products of one KITTI frame."""
    stages = example_inputs(model.eval().requires_grad_(False), _KITTI_PAIR, _KITTI_CANVAS)
    with FlopCounterMode(display=False) as counter:
        for stage, inputs in stages.items():
            getattr(model, stage)(*inputs)
    return {"parameters": sum(x.numel() for x in model.parameters()), "gmac": round(counter.get_total_flops() / 2e9, 2)}
