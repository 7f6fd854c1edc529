"""A ZED's factory file, with a section for each mode. The modes are crops of one sensor, and not scaled copies."""

import re
from dataclasses import replace

import numpy as np

from roadsight.errors import InputError
from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.parts import lens_of
from roadsight.rig.formats.text import Entries
from roadsight.rig.optics import Optics
from roadsight.rig.rig import Rig

_MODES = {
    "HD": (1280, 720),
    "FHD": (1920, 1080),
    "2K": (2208, 1242),
    "VGA": (672, 376),
    "FHD1200": (1920, 1200),
    "SVGA": (960, 600),
}


def read(text: str) -> Rig | None:
    parts = re.split(r"(?m)^[ \t]*\[(\w+)\]", text)
    sections = {name.upper(): Entries(body) for name, body in zip(parts[1::2], parts[2::2], strict=True)}
    modes = [mode for mode in _MODES if f"LEFT_CAM_{mode}" in sections and f"RIGHT_CAM_{mode}" in sections]
    if not modes:
        return None
    if "STEREO" not in sections:
        raise InputError("the [STEREO] section is missing")
    first, *others = (_rig(sections, mode) for mode in modes)
    return replace(first, modes=tuple(others))


def _rig(sections: dict[str, Entries], mode: str) -> Rig:
    stereo = sections["STEREO"]
    rotation = [_value(stereo, f"{axis}_{mode}") for axis in ("RX", "CV", "RZ")]
    millimetres = [-stereo.array("Baseline").item(), *(_value(stereo, f"{axis}_{mode}", axis) for axis in ("TY", "TZ"))]
    left, right = (_lens(sections[f"{side}_CAM_{mode}"]) for side in ("LEFT", "RIGHT"))
    return Rig.of(Optics(left, right, tuple(rotation), tuple(value / 1000 for value in millimetres)), _MODES[mode])


def _lens(section: Entries) -> Lens:
    camera = Camera(*(section.array(name).item() for name in ("fx", "fy", "cx", "cy")))
    return lens_of("pinhole", camera, np.array([_value(section, name) for name in ("k1", "k2", "p1", "p2", "k3")]))


def _value(section: Entries, *names: str) -> float:
    """Older files leave out what is 0."""
    return next((section.array(name).item() for name in names if name in section), 0.0)
