"""Placing each pair on the site: by surveyed points, by the road that it shares with another, or by a stated pose."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.geometry.poses import moved, rigid_fit, upright_pose
from roadsight.roadside.overhead import Overhead
from roadsight.roadside.road_plane import matched_features
from roadsight.roadside.site import Pair
from roadsight.roadside.surface import Surface

_ENOUGH = 20
_SAME_SPOT_M = 0.05
_MOST_SURVEY_ERROR_M = 0.15
_MOST_POSE_ERROR_M = 1.5


def place(
    pairs: Sequence[Pair], overheads: Sequence[Overhead], surfaces: Sequence[Surface]
) -> tuple[list[np.ndarray], list[str]]:
    """Each pair's pose (4, 4) on the site, and notes on those that no overlap confirms.

    Without surveyed points, or a pose for it, the origin is the road under the middle of the first pair.
    """
    stated = [_stated(*own) for own in zip(pairs, overheads, strict=True)]
    if stated[0] is None and not any(pair.points for pair in pairs):
        stated[0] = np.eye(4)
    poses = {index: pose for index, pose in enumerate(stated) if pairs[index].points and pose is not None}
    notes, tried = [], set()
    while waiting := [index for index in range(len(pairs)) if index not in poses]:
        if untried := [(new, old) for new in waiting for old in poses if (new, old) not in tried]:
            tried.add(untried[0])
            new, old = untried[0]
            if (relative := _overlap(surfaces[new], surfaces[old])) is not None:
                poses[new] = poses[old] @ relative
                if (own := stated[new]) is not None and (
                    off := np.linalg.norm((own - poses[new])[:2, 3])
                ) > _MOST_POSE_ERROR_M:
                    raise InputError(
                        f"{pairs[new].name}: the road shows it to be {off:.1f} m from its stated pose. Correct that"
                    )
        elif known := [(index, pose) for index in waiting if (pose := stated[index]) is not None]:
            if poses:
                notes.append(
                    f"{pairs[known[0][0]].name} does not overlap the others, so its stated pose is used as it is."
                )
            poses.update(known[:1])
        else:
            raise InputError(
                f"{pairs[waiting[0]].name} does not overlap another pair on road that has texture, so nothing fixes "
                "its place. Give it a `pose` or surveyed `points` in the site file"
            )
    return [poses[index] for index in range(len(pairs))], notes


def _stated(pair: Pair, overhead: Overhead) -> np.ndarray | None:
    if not pair.points:
        return pair.pose and upright_pose(pair.pose.x, pair.pose.y, 0, np.radians(pair.pose.yaw_deg))  # type: ignore[return-value]
    own, site = overhead.on_road(np.array([p.pixel for p in pair.points])), np.array([p.site for p in pair.points])
    if np.linalg.svd(site - site.mean(0), compute_uv=False)[1] < 0.2:
        raise InputError(
            f"{pair.name}: its surveyed points lie in a line, which does not fix a pose. Add one beside it"
        )
    pose = rigid_fit(own, site)
    if not (error := np.linalg.norm(moved(own, pose) - site, axis=1).max()) < _MOST_SURVEY_ERROR_M or pose[2, 2] < 0.9:
        cause = f"they are up to {error:.2f} m off" if pose[2, 2] >= 0.9 else "z does not point up"
        raise InputError(f"{pair.name}: its surveyed points do not fit the road that it sees: {cause}")
    return pose


def _overlap(new: Surface, old: Surface) -> np.ndarray | None:
    """The pose of `new` in the frame of `old`. Texture fixes x, y and yaw, which a flat road's shape does not."""
    pixels = matched_features(new.image, old.image, (new.seen, old.seen)).astype(np.float32)
    if pixels.shape[1] < _ENOUGH:
        return None
    points = [
        cv2.remap(own.points.astype(np.float32), at[None], None, cv2.INTER_LINEAR)[0].astype(float)
        for own, at in zip((new, old), pixels, strict=True)
    ]
    flat, inliers = cv2.estimateAffinePartial2D(
        points[0][:, :2].copy(), points[1][:, :2].copy(), None, cv2.RANSAC, _SAME_SPOT_M
    )
    if flat is None or abs(np.hypot(*flat[0, :2]) - 1) > 0.02:
        return None
    own, other = (x[inliers[:, 0] > 0] for x in points)
    # Markings repeat, and lie along lines. Asphalt that matches over an area does neither.
    if (
        len(np.unique((own[:, :2] // 0.3), axis=0)) < _ENOUGH
        or np.linalg.svd(own - own.mean(0), compute_uv=False)[1] < 0.15 * len(own) ** 0.5
    ):
        return None
    return rigid_fit(own, other)
