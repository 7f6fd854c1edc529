"""Calibration files. Each reader returns a `Rig`, or None when the text is not in its format."""

from pathlib import Path

from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.rig.formats import drivingstereo, k_txt, kitti, middlebury
from roadsight.rig.formats.text import Entries
from roadsight.rig.rig import Rig

_LARGEST_BYTES = 1 << 20


def read_rig(path: Path, unit: str | None, grey_pair: bool) -> Rig:
    text = read_text(path, _LARGEST_BYTES)
    entries = Entries(text)
    with about(path):
        rig = kitti.read(entries, grey_pair) or drivingstereo.read(entries) or middlebury.read(entries)
        rig = rig or k_txt.read(text, unit)
        if rig is None:
            raise InputError("this is not a KITTI, DrivingStereo, Middlebury or K.txt calibration")
    return rig
