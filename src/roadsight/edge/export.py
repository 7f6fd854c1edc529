"""The map as one cloud file, written tile by tile."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np
from pyproj import CRS, Transformer

from roadsight.edge.files import Files
from roadsight.edge.ledger import Ledger
from roadsight.edge.tiles import CONFIDENT, corner_of, folded
from roadsight.errors import InputError
from roadsight.files import replacing

_AXES, _COLOURS = ("x", "y", "z"), ("red", "green", "blue")
VOXEL = np.dtype(
    [*((a, "<f8") for a in _AXES), *((c, "u1") for c in _COLOURS), ("confidence", "<f4"), ("observations", "<u4")]
)
_PLY_TYPES = ["double"] * 3 + ["uchar"] * 3 + ["float", "uint"]


def voxels(ledger: Ledger, least_confidence: float = CONFIDENT) -> tuple[int, Iterator[np.ndarray]]:
    """The UTM zone that holds most of the map, and each tile's voxels in that zone."""
    files, names = Files(ledger.store()), [name for name, *_ in ledger.tiles()]
    if not names:
        raise InputError(f"{ledger.folder}: the map is empty. `GET /status` says what became of the uploads")
    ((zone, _),) = Counter(corner_of(name)[0] for name in names).most_common(1)

    def by_tile() -> Iterator[np.ndarray]:
        for name in names:
            tile, (own, corner) = folded(files, name, ledger.members(name)), corner_of(name)
            kept = tile.confidence >= least_confidence
            x, y, z = (tile.points[kept] + corner).T
            x, y = (x, y) if own == zone else Transformer.from_crs(own, zone).transform(x, y)
            yield np.rec.fromarrays(
                [x, y, z, *tile.colors[kept].round().T, tile.confidence[kept], tile.count[kept]], VOXEL
            )

    return zone, by_tile()


def export_map(folder: Path, path: Path, least_confidence: float = CONFIDENT) -> tuple[int, int]:
    """Write a PLY or LAZ file, and return its count of points and its EPSG code."""
    if (suffix := path.suffix.lower()) not in (".ply", ".laz", ".las"):
        raise InputError(f"{path}: a map is exported as .ply or .laz")
    zone, tiles = voxels(Ledger(folder), least_confidence)
    with replacing(path) as file:
        return (
            _write_ply(file, zone, tiles) if suffix == ".ply" else _write_laz(file, zone, tiles, suffix == ".laz")
        ), zone


def _write_ply(file: BinaryIO, zone: int, tiles: Iterator[np.ndarray]) -> int:
    def header(count: int) -> bytes:
        properties = "".join(
            f"property {kind} {name}\n" for kind, name in zip(_PLY_TYPES, VOXEL.names or (), strict=True)
        )
        padding = " " * (20 - len(str(count)))  # so that it can be written again in place
        start = f"ply\nformat binary_little_endian 1.0\ncomment EPSG:{zone}{padding}\n"
        return f"{start}element vertex {count}\n{properties}end_header\n".encode()

    file.write(header(0))
    count = sum(file.write(tile.tobytes()) for tile in tiles) // VOXEL.itemsize
    file.seek(0)
    file.write(header(count))
    return count


def _write_laz(file: BinaryIO, zone: int, tiles: Iterator[np.ndarray], compressed: bool) -> int:
    first, header = (
        next((tile for tile in tiles if len(tile)), np.zeros(0, VOXEL)),
        laspy.LasHeader(point_format=7, version="1.4"),
    )
    header.add_extra_dims([laspy.ExtraBytesParams(name, VOXEL[name]) for name in ("confidence", "observations")])
    header.add_crs(CRS.from_epsg(zone))
    header.scales, header.offsets = (
        np.full(3, 0.001),
        np.array([round(first[axis][0], -3) if len(first) else 0.0 for axis in _AXES]),
    )
    with laspy.open(file, "w", header=header, do_compress=compressed, closefd=False) as writer:
        for tile in chain([first], tiles):
            points = laspy.ScaleAwarePointRecord.zeros(len(tile), header=header)
            for name in VOXEL.names or ():
                points[name] = tile[name].astype(np.uint16) * 257 if name in _COLOURS else tile[name]
            points["return_number"] = points["number_of_returns"] = np.ones(len(tile), np.uint8)
            writer.write_points(points)
        return int(writer.header.point_count)
