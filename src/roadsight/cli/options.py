"""The options that several commands share, and their parsing."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from roadsight.errors import InputError
from roadsight.rig.formats.parts import METRES, image_size

if TYPE_CHECKING:
    from roadsight.sources.calibration import Calibration

Source = Annotated[
    str,
    Argument(
        help="A folder, video, bag or camera:N with both views; or the left image, folder, pattern, video or camera."
    ),
]
Right = Annotated[str | None, Argument(help="The right image, folder, quoted pattern, video or camera.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where the results go.")]
Calib = Annotated[
    list[Path] | None, Option(metavar="FILE", help="The calibration. Give it twice for one in two files.")
]
CalibSize = Annotated[str | None, Option(metavar="WxH", help="The image size that the calibration was made for.")]
Unit = Annotated[Literal["m", "cm", "mm"] | None, Option(help="The baseline's unit, for a calibration that has none.")]
LensModel = Annotated[Literal["pinhole", "fisheye"] | None, Option(help="The lens model, where nothing else says it.")]
Correction = Annotated[bool, Option(help="Apply the rig's disparity correction, which KITTI's colour pair has.")]
Topics = Annotated[str | None, Option(metavar="LEFT,RIGHT", help="A bag's image topics.")]
MaxSkew = Annotated[float, Option(metavar="MS", help="How far apart in time two views may be.")]
Shortest = Annotated[bool, Option("--shortest", help="Two videos of unequal length start together.")]
Stereo = Annotated[
    str, Option(metavar="NAME|FILE", help="The matcher: builtin, sgbm, edges, FILE.onnx or hf:OWNER/NAME/FILE.")
]
Segmenter = Annotated[str | None, Option(metavar="FILE", help="A YOLO11 detection or segmentation export.")]
Model = Annotated[str, Option(metavar="FILE|none", help="The detector. `none` finds unnamed obstacles.")]
Size = Annotated[str | None, Option(metavar="WxH", help="The size to match at. By default at most half a megapixel.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "tensorrt"], Option(help="By default CUDA, if ONNX Runtime's GPU build finds it.")
]
Runtime = Annotated[
    Literal["openvino", "onnxruntime"] | None, Option(help="By default OpenVINO on x86, else ONNX Runtime.")
]


def calibration_of(
    calib: list[Path] | None,
    unit: str | None = None,
    lens: str | None = None,
    size: str | None = None,
    corrected: bool = True,
) -> Calibration:
    from roadsight.sources.calibration import Calibration

    stated = image_size(*two_numbers(size, "--calib-size", "1280x720")) if size else None
    return Calibration(tuple(calib or ()), unit, lens, stated, corrected)


def size_of(size: str | None) -> tuple[int, int] | None:
    return image_size(*two_numbers(size, "--size", "512x512")) if size else None


def names(listed: str | None) -> tuple[str, ...]:
    """What stands between commas."""
    return tuple(name.strip() for name in (listed or "").split(",") if name.strip())


def two_numbers(value: str, option: str, example: str) -> tuple[float, float]:
    """Two positive numbers with an x between them."""
    parts = re.fullmatch(r"\s*(\d*\.?\d+)\s*[xX×]\s*(\d*\.?\d+)\s*", value)
    if not parts or min(float(parts[1]), float(parts[2])) <= 0:
        raise InputError(f"{option} takes two positive numbers, such as {example}, not {value!r}")
    return float(parts[1]), float(parts[2])


def metres(value: str, option: str) -> float:
    """A length with its unit, which is never guessed."""
    parts = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(m|cm|mm)\s*", value.lower())
    if not parts or not (length := float(parts[1].replace(",", "."))):
        raise InputError(f"{option} takes a length with its unit, such as 25mm or 3.6m, not {value!r}")
    return length * METRES[parts[2]]
