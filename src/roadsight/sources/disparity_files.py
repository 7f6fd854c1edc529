"""Disparity maps on disk: PFM, and KITTI's 16-bit PNG."""

import re
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.files import read_bytes
from roadsight.sources.images import read_image

SUFFIXES = (".pfm", ".png")
_LARGEST_BYTES = 200 << 20


def read_disparity(path: Path) -> np.ndarray:
    """Float32 pixels, NaN where the file has no value."""
    if path.suffix.lower() == ".pfm":
        disparity = _read_pfm(path)
        return np.where(np.isfinite(disparity), disparity, np.float32(np.nan))
    stored = read_image(path)
    if stored.dtype != np.uint16 or stored.ndim != 2:
        raise InputError(f"{path}: a disparity PNG must have one 16-bit channel, holding 256 × the disparity")
    return np.where(stored > 0, stored / np.float32(256), np.float32(np.nan))


def _read_pfm(path: Path) -> np.ndarray:
    """OpenCV divides by the header's scale, of which Middlebury's files use only the sign."""
    content = read_bytes(path, _LARGEST_BYTES)
    header = re.match(rb"Pf\s+(\d+)\s+(\d+)\s+(-?)[\d.eE+-]+\r?\s", content)
    if not header or len(content) - header.end() != 4 * int(header[1]) * int(header[2]):
        raise InputError(f"{path}: this is not a whole one-channel PFM file")
    values = np.frombuffer(content, "<f4" if header[3] else ">f4", offset=header.end())
    return values.reshape(int(header[2]), int(header[1]))[::-1].astype(np.float32)
