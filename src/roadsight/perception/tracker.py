"""Following objects through a sequence, with a constant-velocity Kalman filter each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from roadsight.geometry import Box
from roadsight.geometry.boxes import UNKNOWN
from roadsight.perception.scene import REPORTED_SCORE, Scene, Tracks

_ASSUMED_PERIOD_S = 0.1  # only to follow objects through frames that have no times
_CONTINUING_SCORE = 0.23
_SETTLED_SCORE = 0.5  # a track that once scored this goes on with weaker detections
_FORGET_S = 0.7
_NOISE_PX = 0.16  # of an object's disparity
_NEW_SPEED = np.array([3.0, 0.5, 12.0])  # m/s, across, down and ahead
_ACCELERATION = np.array([2.5, 1.0, 2.5])  # m/s², and for each metre of range, what turning and pitching add:
_SWING = np.array([0.12, 0.15, 0.0])
_GATE = 16.0  # squared standard deviations
_KINDS = {"car": 0, "van": 0, "truck": 0, "pedestrian": 1, "cyclist": 1}
_LEAST_CLOSING = 0.2  # m/s


@dataclass
class _Track:
    id: int
    label: str
    state: np.ndarray  # position and velocity
    covariance: np.ndarray
    best_score: float
    hits: int = 1
    unseen_s: float = 0.0

    def predict(self, seconds: float) -> None:
        motion = np.eye(6) + seconds * np.eye(6, k=3)
        push = np.outer((seconds**2 / 2, seconds), (seconds**2 / 2, seconds))
        shake = np.diag((_ACCELERATION + _SWING * abs(self.state[2])) ** 2)
        self.state, self.covariance = motion @ self.state, motion @ self.covariance @ motion.T + np.kron(push, shake)
        self.unseen_s += seconds

    def correct(self, box: Box, noise: np.ndarray) -> None:
        gain = self.covariance[:, :3] @ np.linalg.inv(self.covariance[:3, :3] + noise)
        self.state = self.state + gain @ (box.center - self.state[:3])
        self.covariance = self.covariance - gain @ self.covariance[:3]
        self.label, self.hits, self.unseen_s = box.label, self.hits + 1, 0.0
        self.best_score = max(self.best_score, box.score)

    @property
    def velocity(self) -> np.ndarray:
        """Shrunk towards 0 by how much of it could be noise, so that a still scene stays still."""
        velocity = self.state[3:]
        evidence = velocity @ np.linalg.solve(self.covariance[3:, 3:], velocity)
        return velocity * evidence**2 / (evidence**2 + 1)


class Tracker:
    """Gives each object of a sequence an id, a velocity and a time to collision. It never hides a detection.

    >>> scene = tracker.update(pipeline(left, right), time)
    >>> scene.tracks.id, scene.tracks.velocity
    """

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._time: float | None = None
        self._next_id = 1

    def update(self, scene: Scene, time: float | None = None) -> Scene:
        """The scene with its `tracks`. Without a `time` in seconds, there are ids but no velocities."""
        seconds = _ASSUMED_PERIOD_S if time is None or self._time is None else time - self._time
        self._time = time
        self._tracks = [
            track
            for track in self._tracks
            if seconds > 0 and track.unseen_s + seconds <= max(_FORGET_S, min(1.5 * seconds, 2))
        ]
        for track in self._tracks:
            track.predict(seconds)

        boxes = scene.candidates[scene.candidates.score >= _CONTINUING_SCORE]
        found = [(box, _noise(box, scene)) for box in boxes]
        sure = np.flatnonzero(boxes.score >= REPORTED_SCORE).tolist()
        matched = _assign(self._tracks, found, sure)
        taken = {track.id for track in matched.values()}
        settled = [track for track in self._tracks if track.best_score >= _SETTLED_SCORE and track.id not in taken]
        matched |= _assign(settled, found, [index for index in range(len(found)) if index not in sure])
        for index, track in matched.items():
            track.correct(*found[index])
        for index in sure:
            if index not in matched:
                matched[index] = self._start(*found[index])

        order = sorted(matched)
        velocity = np.array(
            [matched[i].velocity if matched[i].hits > 1 and time is not None else [np.nan] * 3 for i in order]
        )
        tracks = Tracks(
            boxes[np.array(order, int)],
            np.array([matched[i].id for i in order], int),
            velocity.reshape(-1, 3),
            np.zeros(0),
        )
        return replace(scene, tracks=replace(tracks, time_to_collision=_time_to_collision(tracks, scene)))

    def _start(self, box: Box, noise: np.ndarray) -> _Track:
        """Most things stand still, so a new one is expected to pass as the others do."""
        others = [track.state[3:] for track in self._tracks if track.hits >= 3]
        covariance = np.diag(np.concatenate([np.zeros(3), _NEW_SPEED**2]))
        covariance[:3, :3] = noise
        state = np.concatenate([box.center, np.median(others, axis=0) if others else np.zeros(3)])
        self._tracks.append(_Track(self._next_id, box.label, state, covariance, box.score))
        self._next_id += 1
        return self._tracks[-1]


def _noise(box: Box, scene: Scene) -> np.ndarray:
    """The covariance of a centre: stereo errs along the ray, and a box that the image's edge cuts is rough."""
    center = np.array(box.center)
    cut = box.box2d[0] < 2 or box.box2d[2] > scene.left.shape[1] - 3
    along = _NOISE_PX * center[2] / (scene.rig.camera.fx * scene.rig.baseline_m) * center
    return np.outer(along, along) + np.eye(3) * (0.02 + box.size[0] * (0.1 if cut else 0.03)) ** 2


def _assign(tracks: list[_Track], found: list[tuple[Box, np.ndarray]], indices: list[int]) -> dict[int, _Track]:
    """The likeliest pairing of these detections with tracks, by index."""
    if not tracks or not indices:
        return {}
    boxes, noises = zip(*(found[index] for index in indices), strict=True)
    apart = np.array([box.center for box in boxes])[:, None] - [track.state[:3] for track in tracks]
    slack = np.array([np.eye(3) * (0.08 * box.size[0]) ** 2 for box in boxes])  # for a centre that jumps with the size
    spread = (noises + slack)[:, None] + [track.covariance[:3, :3] for track in tracks]
    distance = np.sum(apart * np.linalg.solve(spread, apart[..., None])[..., 0], axis=2)
    distance += [[_unlikeness(box.label, track.label) for track in tracks] for box in boxes]
    rows, columns = linear_sum_assignment(
        np.where(distance < _GATE, distance + np.linalg.slogdet(spread)[1], 2 * _GATE)
    )
    return {
        indices[row]: tracks[column] for row, column in zip(rows, columns, strict=True) if distance[row, column] < _GATE
    }


def _unlikeness(a: str, b: str) -> float:
    return 0.0 if _KINDS.get(a, a) == _KINDS.get(b, b) else 6.0 if UNKNOWN in (a, b) else _GATE


def _time_to_collision(tracks: Tracks, scene: Scene) -> np.ndarray:
    """When each box's near side reaches the camera, if the box will be in the corridor as it passes."""
    level = scene.road.camera_from_level if scene.road else np.eye(3)
    corners, (sideways, _, ahead) = tracks.boxes.corners(scene.camera_from_boxes) @ level, (tracks.velocity @ level).T
    closing = np.where(-ahead > _LEAST_CLOSING, -ahead, np.nan)
    reaches, has_passed = (np.maximum(z, 0) / closing for z in (corners[..., 2].min(1), corners[..., 2].max(1)))
    swept = corners[..., :1] + (sideways * [reaches, has_passed]).T[:, None]
    half = scene.corridor.width / 2
    return np.where((swept.min((1, 2)) < half) & (swept.max((1, 2)) > -half), reaches, np.nan)
