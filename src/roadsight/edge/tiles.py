"""The map: square tiles of voxels. A tile is its frames folded in, in the order in which they arrived."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
from numba import njit
from scipy.special import erf

from roadsight.edge.files import Files, tile_name
from roadsight.edge.reconstruction import Frame
from roadsight.geometry.poses import moved

VOXEL_M, SIDE = 0.1, 256
TILE_M = VOXEL_M * SIDE
CONFIDENT = 0.9
_LEAST_ERROR_M = 0.04  # of one sighting, since a pose is not exact either
_MOST_WEIGHT = 4 / _LEAST_ERROR_M**2  # so that what stood for long can still be cleared
_FLOOR = 1 << 14  # voxels below sea level

Member = tuple[str, np.ndarray]  # an upload, and its pose


@dataclass(frozen=True, eq=False)
class Tile:
    uploads: np.ndarray  # that are in it, in order
    cells: np.ndarray  # (N,) sorted: column + SIDE × (row + SIDE × level)
    points: np.ndarray  # (N, 3) float32: the weighted mean of each voxel's sightings, from the tile's corner
    colors: np.ndarray  # (N, 3) float32
    weight: np.ndarray  # the sum of 1 / error² over its sightings
    count: np.ndarray  # the frames that saw it

    @classmethod
    def empty(cls) -> Tile:
        none = np.zeros((0, 3), np.float32)
        return cls(
            np.zeros(0, "U32"), np.zeros(0, np.int64), none, none, np.zeros(0, np.float32), np.zeros(0, np.int32)
        )

    @classmethod
    def read(cls, files: Files, name: str) -> Tile:
        try:
            return cls(**files.read_arrays(tile_name(name)))
        except FileNotFoundError:
            return cls.empty()

    @property
    def confidence(self) -> np.ndarray:
        """The chance that stereo's errors leave a voxel within one voxel of the truth."""
        return erf(VOXEL_M * np.sqrt(self.weight / 2))


def corner_of(name: str) -> tuple[int, np.ndarray]:
    """A tile's zone, and its south-west corner at sea level."""
    zone, column, row = map(int, name.split("_"))
    return zone, np.array([column * TILE_M, row * TILE_M, 0])


def tiles_of(frame: Frame, pose: np.ndarray, zone: int) -> list[str]:
    """Those that it adds to, or looks through."""
    ends = frame.points[::5].astype(float)
    reached = moved(np.concatenate([ends, ends[::8] * 0.6, ends[::8] * 0.3]), pose)[:, :2] // TILE_M
    return [
        f"{zone}_{code >> 24}_{code & 0xFFFFFF}"
        for code in np.unique((reached @ (1 << 24, 1)).astype(np.int64)).tolist()
    ]


def folded(files: Files, name: str, members: Sequence[Member], read: Callable[[str], Frame] | None = None) -> Tile:
    """The tile with just these frames in it. What is stored is built on, if it holds the first of them and no other."""
    tile, uploads = Tile.read(files, name), [upload for upload, _ in members]
    if tile.uploads.tolist() != uploads[: len(tile.uploads)]:
        tile = Tile.empty()
    voxels, corner = (tile.cells, tile.points, tile.colors, tile.weight, tile.count), corner_of(name)[1]
    for upload, pose in members[len(tile.uploads) :]:
        frame, local = (read or partial(Frame.read, files))(upload), pose.copy()
        local[:3, 3] -= corner
        cells, points, colors, weight = _sightings(frame.points, frame.colors, local, float(frame.error))
        remaining = _carved(
            voxels[1], voxels[3], np.linalg.inv(local), frame.free.astype(np.float32), frame.camera, float(frame.error)
        )
        voxels = _merged(
            *voxels[:3], remaining, voxels[4], cells, points, colors, weight, np.argsort(cells, kind="stable")
        )
    return Tile(np.array(uploads, "U32"), *voxels)


def fuse(
    store: str, name: str, members: Sequence[Member], read: Callable[[str], Frame] | None = None
) -> tuple[int, float]:
    """Bring a stored tile up to date, which can be repeated. Returns its count of voxels and its ground's level."""
    files = Files(store)
    if not members:
        files.remove(tile_name(name))
        return 0, 0.0
    tile = folded(files, name, members, read)
    files.write_arrays(tile_name(name), {field.name: getattr(tile, field.name) for field in fields(tile)})
    return len(tile.cells), float(tile.points[len(tile.cells) // 10, 2]) if len(tile.cells) else 0.0


@njit(cache=True, nogil=True)
def _sightings(points: np.ndarray, colors: np.ndarray, pose: np.ndarray, error: float) -> tuple[np.ndarray, ...]:
    """The voxels of one frame that lie in the tile, in no order: cell, mean point, mean colour and weight."""
    slots = np.full(1 << int(np.log2(2 * len(points) + 1) + 1), -1, np.int32)
    cells, sums, count = np.empty(len(points), np.int64), np.zeros((len(points), 8)), 0
    for index in range(len(points)):
        a, b, c = points[index]
        x, y = (
            pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3],
            pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3],
        )
        if not (0 <= x < TILE_M and 0 <= y < TILE_M):
            continue
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        cell = int(x / VOXEL_M) + SIDE * (int(y / VOXEL_M) + SIDE * int(z / VOXEL_M + _FLOOR))
        slot = (cell * 2654435761 >> 13) & (len(slots) - 1)
        while slots[slot] >= 0 and cells[slots[slot]] != cell:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], cells[count], count = count, cell, count + 1
        weight = 1 / (_LEAST_ERROR_M**2 + (error * c * c) ** 2)
        for column, value in enumerate(
            (x, y, z, float(colors[index, 0]), float(colors[index, 1]), float(colors[index, 2]), weight, 1.0)
        ):
            sums[slots[slot], column] += value
    means = (sums[:count] / sums[:count, 7:]).astype(np.float32)
    return cells[:count], means[:, :3], means[:, 3:6], means[:, 6]


@njit(cache=True, nogil=True)
def _carved(
    points: np.ndarray, weight: np.ndarray, pose: np.ndarray, free: np.ndarray, camera: np.ndarray, error: float
) -> np.ndarray:
    """The weights, less what this frame says against the voxels that it plainly sees through."""
    remaining = weight.copy()
    for index in range(len(points)):
        a, b, c = points[index]
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        if z < 0.3:
            continue
        u = round(camera[0] * (pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]) / z + camera[2])
        v = round(camera[1] * (pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]) / z + camera[3])
        if 0 <= u < free.shape[1] and 0 <= v < free.shape[0] and free[v, u] > 1.06 * z + 0.2 + 2 * error * z * z:
            remaining[index] -= 2 / (_LEAST_ERROR_M**2 + (error * z * z) ** 2)
    return remaining


@njit(cache=True, nogil=True)
def _merged(
    cells: np.ndarray, points: np.ndarray, colors: np.ndarray, weight: np.ndarray, count: np.ndarray,
    new_cells: np.ndarray, new_points: np.ndarray, new_colors: np.ndarray, new_weight: np.ndarray, order: np.ndarray,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    """Two sorted lists of voxels as one, without those whose weight is gone."""
    most = len(cells) + len(order)
    out_cells, out_weight, out_count = np.empty(most, np.int64), np.empty(most, np.float32), np.empty(most, np.int32)
    out_points, out_colors = np.empty((most, 3), np.float32), np.empty((most, 3), np.float32)
    old = new = size = 0
    while old < len(cells) or new < len(order):
        other = order[min(new, len(order) - 1)] if len(order) else 0
        takes_old = old < len(cells) and (new == len(order) or cells[old] <= new_cells[other])
        takes_new = new < len(order) and (old == len(cells) or new_cells[other] <= cells[old])
        had, adds = max(weight[old], 0.0) if takes_old else 0.0, new_weight[other] if takes_new else 0.0
        if had + adds > 0:
            share = adds / (had + adds)
            for axis in range(3):
                out_points[size, axis] = (points[old, axis] * (1 - share) if had else 0) + (
                    new_points[other, axis] * share if adds else 0
                )
                out_colors[size, axis] = (colors[old, axis] * (1 - share) if had else 0) + (
                    new_colors[other, axis] * share if adds else 0
                )
            out_cells[size], out_weight[size] = (
                cells[old] if takes_old else new_cells[other],
                min(had + adds, _MOST_WEIGHT),
            )
            out_count[size], size = (count[old] if had else 0) + takes_new, size + 1
        old, new = old + takes_old, new + takes_new
    return out_cells[:size], out_points[:size], out_colors[:size], out_weight[:size], out_count[:size]
