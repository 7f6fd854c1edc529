"""Bundle adjustment of one lens or two, and of the board's pose in each view.

Corners are arrays (views, cameras, points, 2), with NaN for what was not seen. A pose is a rotation vector and a shift.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from roadsight.geometry import Camera
from roadsight.geometry.lens import Lens, LensModel

_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Adjustment:
    lenses: tuple[Lens, ...]
    right_from_left: np.ndarray  # (6,)
    left_from_boards: np.ndarray  # (views, 6)
    focal_spread: float = 0.0  # the standard deviation of the left focal length, as a share of it

    def residuals(self, corners: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Projected minus seen."""
        rotations = Rotation.from_rotvec(self.left_from_boards[:, :3]).as_matrix()
        left = (points @ rotations.transpose(0, 2, 1) + self.left_from_boards[:, None, 3:]).reshape(-1, 3)
        right = left @ Rotation.from_rotvec(self.right_from_left[:3]).as_matrix().T + self.right_from_left[3:]
        projected = [
            lens.project(seen).reshape(len(corners), -1, 2)
            for lens, seen in zip(self.lenses, (left, right), strict=False)
        ]
        return np.stack(projected, axis=1) - corners

    def of_views(self, which: np.ndarray) -> Adjustment:
        return replace(self, left_from_boards=self.left_from_boards[which])


def first_guess(corners: np.ndarray, points: np.ndarray, model: LensModel, size: tuple[int, int]) -> Adjustment:
    """The undistorted lens whose focal length explains the boards best, and the poses that it gives them."""
    guesses = []
    for focal in np.geomspace(0.18, 4, 13) * size[0]:
        lens = Lens(model, Camera(focal, focal, size[0] / 2, size[1] / 2), (0.0,) * (4 if model == "fisheye" else 5))
        guesses.append(
            Adjustment((lens,), np.zeros(6), np.array([_pose(lens, view, points) for view in corners[:, 0]]))
        )
    best = min(guesses, key=lambda guess: float(np.nanmedian(np.abs(guess.residuals(corners[:, :1], points)))))
    if corners.shape[1] == 1:
        return best
    lefts, rights = best.left_from_boards, np.array([_pose(best.lenses[0], view, points) for view in corners[:, 1]])
    turn = Rotation.from_rotvec(rights[:, :3]) * Rotation.from_rotvec(lefts[:, :3]).inv()
    pose = np.median(np.hstack([turn.as_rotvec(), rights[:, 3:] - turn.apply(lefts[:, 3:])]), axis=0)
    return Adjustment(best.lenses * 2, pose, lefts)


def adjusted(start: Adjustment, corners: np.ndarray, points: np.ndarray, boards_only: bool = False) -> Adjustment:
    """The robust least-squares fit from `start`."""
    parts = [[*vars(lens.camera).values(), *lens.distortion] for lens in start.lenses]
    whole = np.concatenate([*parts, start.right_from_left])
    free = 0 if boards_only else len(whole) - 6 * (len(parts) == 1)
    seen = np.isfinite(corners)
    view_of = np.nonzero(seen)[0]

    def unpacked(values: np.ndarray) -> Adjustment:
        shared = np.concatenate([values[:free], whole[free:]])
        rows = shared[:-6].reshape(len(parts), -1).tolist()
        lenses = tuple(Lens(start.lenses[0].model, Camera(*row[:4]), tuple(row[4:])) for row in rows)
        return Adjustment(lenses, shared[-6:], values[free:].reshape(-1, 6))

    def residuals(values: np.ndarray) -> np.ndarray:
        return unpacked(values).residuals(corners, points)[seen]

    def slopes(values: np.ndarray) -> np.ndarray:
        """No two boards share a residual, so the same number of every pose can be nudged at once."""
        here, result = residuals(values), np.zeros((len(view_of), len(values)))
        for index in range(free + 6):
            nudged = values.copy()
            nudged[index if index < free else slice(index, None, 6)] += _STEP
            result[np.arange(len(here)), index + 6 * view_of * (index >= free)] = (residuals(nudged) - here) / _STEP
        return result

    values = np.concatenate([whole[:free], start.left_from_boards.ravel()])
    fit = least_squares(residuals, values, slopes, x_scale="jac", loss="soft_l1", ftol=1e-5, max_nfev=40)
    norms = np.linalg.norm(fit.jac, axis=0) + 1e-12
    variance = (
        np.linalg.pinv((fit.jac / norms).T @ (fit.jac / norms), 1e-14)[0, 0] / norms[0] ** 2 * np.mean(fit.fun**2)
    )
    return replace(unpacked(fit.x), focal_spread=0.0 if boards_only else float(np.sqrt(abs(variance)) / abs(fit.x[0])))


def _pose(lens: Lens, pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The board's pose, found in a view that is turned to face it, so that it works at a fisheye's rim too."""
    seen = np.isfinite(pixels[:, 0])
    rays = (
        lens.rays(pixels[seen]) if lens.model == "fisheye" else lens.camera.unproject(pixels[seen, 0], pixels[seen, 1])
    )
    facing = Rotation.align_vectors([(0, 0, 1)], [rays.mean(0)])[0]
    turned = facing.apply(rays)
    flat = np.ascontiguousarray(turned[:, :2] / np.maximum(turned[:, 2:], 0.05))
    solved, turn, shift = cv2.solvePnP(points[seen], flat, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
    if not solved or not np.isfinite([turn, shift]).all():
        return np.array([0, 0, 0, *rays.mean(0)])
    return np.concatenate(
        [(facing.inv() * Rotation.from_rotvec(turn.ravel())).as_rotvec(), facing.inv().apply(shift.ravel())]
    )
