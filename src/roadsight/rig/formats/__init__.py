"""Calibration files. Each reader returns a `Rig`, or None when the text is not in its format."""

from collections.abc import Sequence
from pathlib import Path

from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.geometry.lens import Lens
from roadsight.rig.formats import drivingstereo, euroc, k_txt, kalibr, kitti, middlebury, native, opencv, ros, zed
from roadsight.rig.formats.text import Entries
from roadsight.rig.formats.tree import Tree
from roadsight.rig.rig import Rig

_LARGEST_BYTES = 1 << 20


def read_rig(paths: Sequence[Path], unit: str | None, lens: str | None, grey_pair: bool) -> Rig:
    if len(paths) not in (1, 2):
        raise InputError(f"a calibration is one file or two, not {len(paths)}")
    texts = [read_text(path, _LARGEST_BYTES) for path in paths]
    with about(" and ".join(map(str, paths))):
        rig = _from_lines(texts[0], unit, grey_pair) if len(texts) == 1 else None
        if rig is None:
            trees = [Tree.parse(text) for text in texts]
            rig = native.read(trees) or ros.read(trees) or kalibr.read(trees) or euroc.read(trees)
            rig = rig or opencv.read(trees, unit, lens)
        if rig is None:
            raise InputError("this is no calibration that Roadsight knows. docs/rigs.md lists the formats")
    return rig


def read_lens(path: Path) -> tuple[Lens, tuple[int, int]]:
    """A lens file, and the size of its images."""
    text = read_text(path, _LARGEST_BYTES)
    with about(path):
        return native.read_lens(Tree.parse(text))


def read_entries(path: Path) -> Entries:
    return Entries(read_text(path, _LARGEST_BYTES))


def _from_lines(text: str, unit: str | None, grey_pair: bool) -> Rig | None:
    entries = Entries(text)
    rig = zed.read(text) or drivingstereo.read(entries) or middlebury.read(entries)
    return rig or kitti.read(entries, grey_pair) or k_txt.read(text, unit)
