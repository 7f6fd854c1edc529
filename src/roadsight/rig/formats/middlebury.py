"""Middlebury's calib.txt."""

from roadsight.rig.formats.parts import camera_of, image_size
from roadsight.rig.formats.text import Entries
from roadsight.rig.rig import Rig


def read(entries: Entries) -> Rig | None:
    if "cam0" not in entries or "baseline" not in entries:
        return None
    left = camera_of(entries.array("cam0", 3, 3))
    offset = (
        entries.array("doffs").item() if "doffs" in entries else camera_of(entries.array("cam1", 3, 3)).cx - left.cx
    )
    size = image_size(entries.array("width").item(), entries.array("height").item()) if "width" in entries else None
    return Rig(left, entries.array("baseline").item() / 1000, size, offset)
