"""A model is a row of settings over the shared blocks."""

from dataclasses import dataclass

from roadsight.geometry.boxes import CLASSES, UNKNOWN


@dataclass(frozen=True)
class Preset:
    name: str = "compact"
    classes: tuple[str, ...] = (*CLASSES, UNKNOWN)  # rendered obstacles are the last class in training
    focal_px: float = 575.0  # the detector sees every image at about this focal length
    training_focal_px: float = 470.0  # it trains around this one, which is cheaper; small people need the larger
    trunk_weights: str = "timm/resnet18.a1_in1k"
    trunk_depths: tuple[int, ...] = (2, 2, 2, 1)
    appearance_width: int = 96
    foreground_widths: tuple[int, ...] = (32, 48, 64, 96)
    foreground_width: int = 48
    appearance_queries: int = 40
    foreground_queries: int = 24
