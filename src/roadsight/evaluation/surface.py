"""How far a cloud lies from a true surface, in the second paper's two ways. Both must be in one frame, with z up."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from roadsight.errors import InputError
from roadsight.plots import panels

_SAMPLES = 200_000
_COVERED_M = 0.05
_BINS = 40


@dataclass(frozen=True)
class Deviations:
    """Of absolute distances, in metres."""

    mean: float
    max: float
    std: float
    count: int
    share: float  # of the samples that the cloud covers, or of the points whose ray meets the mesh
    histogram: dict[str, list[float]]

    @classmethod
    def of(cls, distances: np.ndarray, tried: int) -> Deviations:
        if not len(distances):
            raise InputError("the cloud does not lie over the mesh. They must be in one frame, in metres, with z up")
        counts, edges = np.histogram(distances, _BINS, (0, max(distances.max(), 1e-6)))
        mean, most, spread = (round(float(f(distances)), 6) for f in (np.mean, np.max, np.std))
        histogram = {"edges": edges.round(6).tolist(), "counts": counts.tolist()}
        return cls(mean, most, spread, len(distances), round(len(distances) / max(tried, 1), 4), histogram)


def evaluate_surface(points: np.ndarray, mesh: trimesh.Trimesh) -> dict[str, Deviations]:
    """`sampling` takes the height between points spread evenly over the mesh and the cloud's nearest, seen from above.

    `raytracing` takes the distance from each point of the cloud to the mesh, along the mesh's normal.
    """
    mesh = _under(mesh, points)
    samples, faces = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)
    tree = KDTree(points[:, :2])
    spacing = np.median(tree.query(points[:: len(points) // 2000 + 1, :2], 2)[0][:, 1]) if len(points) > 1 else 0
    apart, nearest = tree.query(samples[:, :2], distance_upper_bound=max(0.75 * spacing, 1e-4))
    covered = np.isfinite(apart) & (np.abs(mesh.face_normals[faces, 2]) > 0.2)  # an upright face has no one height
    sampled = np.abs(points[nearest[covered], 2] - samples[covered, 2])

    traced, near = np.full(len(points), np.inf), KDTree(samples)
    for count in (1, 8, 48):  # the nearest sample's own face is nearly always the one
        open_rays = np.flatnonzero(np.isinf(traced))
        for chunk in np.array_split(open_rays, len(open_rays) * count // 500_000 + 1):
            for face in faces[near.query(points[chunk], [*range(1, count + 1)])[1]].T if len(chunk) else ():
                triangles, normals = mesh.triangles[face], mesh.face_normals[face]
                along = np.einsum("ni,ni->n", points[chunk] - triangles[:, 0], normals)
                weights = trimesh.triangles.points_to_barycentric(triangles, points[chunk] - along[:, None] * normals)
                traced[chunk] = np.minimum(traced[chunk], np.where((weights > -0.01).all(1), np.abs(along), np.inf))
    return {
        "sampling": Deviations.of(sampled, _SAMPLES),
        "raytracing": Deviations.of(traced[np.isfinite(traced)], len(points)),
    }


def draw_histograms(results: dict[str, Deviations], path: Path) -> None:
    with panels(path, len(results)) as axes:
        for axis, (method, own) in zip(axes, results.items(), strict=True):
            axis.stairs(own.histogram["counts"], 1000 * np.array(own.histogram["edges"]), fill=True)
            title = f"{method}: mean {1000 * own.mean:.1f}, max {1000 * own.max:.1f}, std {1000 * own.std:.1f} mm"
            axis.set(title=title, xlabel="deviation, mm", ylabel="points")


def _under(mesh: trimesh.Trimesh, points: np.ndarray) -> trimesh.Trimesh:
    """The part of the mesh within the cloud's bounds, so that the samples are spent there."""
    vertices, faces = mesh.vertices, mesh.faces
    for sign, corner in ((1, points.min(0) - _COVERED_M), (-1, points.max(0) + _COVERED_M)):
        for normal in sign * np.eye(3)[:2]:
            vertices, faces, _ = trimesh.intersections.slice_faces_plane(vertices, faces, normal, corner)
    if not len(faces):
        raise InputError("the cloud does not lie over the mesh. They must be in one frame, in metres, with z up")
    return trimesh.Trimesh(vertices, faces, process=False)
