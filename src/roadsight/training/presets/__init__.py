"""A model is a row of settings over the shared blocks. A YAML file names a `base` preset and what differs from it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config

from roadsight.errors import InputError
from roadsight.geometry.boxes import CLASSES, DONT_CARE, UNKNOWN
from roadsight.perception.patches import CHANNELS
from roadsight.runtime.model_file import completed
from roadsight.settings import SettingsFile

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Count = Annotated[int, Field(ge=1, le=64)]
Queries = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=16, le=1024, multiple_of=16)]
Channels = Annotated[int, Field(ge=32, le=1024, multiple_of=32)]
Side = Annotated[int, Field(ge=64, le=4096, multiple_of=16)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]


def _ending_in_unknown(names: tuple[str, ...]) -> tuple[str, ...]:
    known = dict.fromkeys(name.lower() for name in names if name.lower() not in (UNKNOWN, DONT_CARE))
    if not known:
        raise ValueError("there must be a known class")
    return *known, UNKNOWN


# Rendered obstacles are the last class in training.
Classes = Annotated[
    tuple[Annotated[str, Field(pattern=r"^\S+$")], ...], Field(max_length=500), AfterValidator(_ending_in_unknown)
]


@with_config(_STRICT)
@dataclass(frozen=True)
class CompactPreset:
    architecture: Literal["compact"] = "compact"
    name: Name = "compact"
    classes: Classes = (*CLASSES, UNKNOWN)
    focal_px: Positive = 575.0  # the detector sees every image at about this focal length
    training_focal_px: Positive = 520.0  # it trains around this one, which is cheaper
    trunk_weights: str = "timm/resnet18.a1_in1k"
    trunk_depths: tuple[Count, Count, Count, Count] = (2, 2, 2, 1)
    trunk_inner_widths: tuple[Width, ...] = ()  # of each block, once the trunk is pruned
    trunk_stem_width: Width = 64
    appearance_width: Width = 96
    inspector_depths: tuple[Count, Count, Count] | None = None  # of the network for close-ups, once there is one
    inspector_inner_widths: tuple[Width, ...] = ()
    inspector_stem_width: Width = 64
    inspector_outlines: bool = False  # whether it also says which pixels are the person's
    foreground_widths: tuple[Width, Width, Width, Width] = (32, 48, 64, 96)
    foreground_width: Width = 48
    patch_channels: Annotated[int, Field(ge=8, le=CHANNELS)] = CHANNELS
    fitter_widths: tuple[Width, Width, Width, Width, Width, Width] = (48, 48, 96, 96, 96, 192)
    appearance_queries: Queries = 40
    foreground_queries: Queries = 24


@with_config(_STRICT)
@dataclass(frozen=True)
class DDStereoPreset:
    """The defaults are the paper's closed-set model. docs/ddstereo.md explains each field."""

    architecture: Literal["ddstereo"] = "ddstereo"
    name: Name = "ddstereo"
    classes: Classes = ("car", "pedestrian", "cyclist", UNKNOWN)
    size: tuple[Side, Side] = (1280, 288)
    top_share: Annotated[float, Field(ge=0, lt=0.9)] = 100 / 375
    rig: tuple[Positive, Positive, Positive] | None = None  # fx and fy at `size`, and the baseline: from the data

    trunk_weights: str = "timm/resnet34.a1_in1k"
    trunk_depths: tuple[Count, Count, Count] = (3, 4, 6)
    width: Channels = 256
    correlation_steps: tuple[Count, Count, Count, Count] = (24, 24, 12, 12)
    depth_widths: tuple[Channels, Channels, Channels, Channels] = (64, 128, 256, 384)
    farthest_m: Positive = 60.0
    decoder_layers: Count = 3
    query_count: Queries = 50
    query_groups: Count = 11

    queries: Literal["cascaded", "parallel", "independent"] = "cascaded"
    decoders: Annotated[int, Field(ge=1, le=2)] = 2
    depth: Literal["sampled", "averaged"] = "sampled"
    anomaly: Literal["mnpf", "msp", "maxlogit"] = "mnpf"
    threshold: Share = 0.2
    disparity_loss: Weight = 1.0
    depth_map_loss: Weight = 1.0
    extra_share: Share = 0.0

    epochs: Positive = 195
    batch: Queries = 16
    optimizer: Literal["adam", "muon"] = "adam"
    rate: Positive = 2e-4
    weight_decay: Weight = 1e-4
    rate_drops: tuple[Share, ...] = (125 / 195, 165 / 195)
    flip: Share = 0.5
    crop: Share = 0.5
    mix: Share = 0.5
    photometric: Share = 1.0


Preset = CompactPreset | DDStereoPreset
_DEFAULTS: dict[str, Preset] = {"compact": CompactPreset(), "ddstereo": DDStereoPreset()}
_FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
NAMES = (*_DEFAULTS, *_FILES)


def load_preset(name: str | Path) -> Preset:
    """A built-in preset, or one in a YAML file."""
    if name in _DEFAULTS:
        return _DEFAULTS[str(name)]
    if name not in _FILES and not Path(name).is_file():
        raise InputError(f"{name}: this is neither a file nor one of the presets {', '.join(NAMES)}")
    file = SettingsFile(_FILES.get(str(name), Path(name)))
    if (base_name := file.values.pop("base", file.values.get("architecture"))) not in NAMES:
        raise file.mistake(("base",), f"name the preset that this one differs from: {', '.join(NAMES)}")
    base = load_preset(base_name)
    return file.as_type(type(base), asdict(base) | file.values)  # type: ignore[return-value]


def preset_of(values: dict[str, Any]) -> Preset:
    """The preset that a model file or a checkpoint records."""
    try:
        values = completed(values)
        return TypeAdapter(type(_DEFAULTS[values["architecture"]])).validate_python(values)
    except KeyError:
        raise InputError("its architecture needs a newer Roadsight") from None
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg'].lower()}") from None
