"""Following what is in a corridor from frame to frame."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from roadsight.roadside.strip import BESIDE_M, STEP_M, Strip

_FASTEST = 62.0  # m/s
_KEPT_EVERY_M = 0.2
_COUPLED_M = 1.1
_LOST_S = 0.15
_MOST_STRIPS = 1500  # 300 m: a queue that never parts is cut here
_ACCELERATION = 3.0  # m/s², as a spread
_TRIED = 16  # of the steadiest stretches of a path
_UNSURE_STEPS = 12  # so many may all be wrong, so their strips are kept even if nothing seems to move


@dataclass(eq=False)
class Track:
    """Positions are how far the thing has moved along y since it was first seen."""

    strips: list[tuple[float, Strip]]  # each at its time; a new one is kept once it has moved a little
    path: list[tuple[float, float]]  # times and positions
    span: tuple[float, float]  # of y, in the last frame
    velocity: float = 0.0
    doubt: float = _FASTEST  # the spread of that velocity
    photo: tuple[float, np.ndarray] | None = None  # the image in which most of it was under the cameras
    anchor: float = 0.0  # the position of the last strip

    @property
    def standing_since(self) -> float:
        return self.strips[-1][0]

    @property
    def x(self) -> float:
        strip = self.strips[-1][1]
        return float(np.median(strip.edges[strip.piece > 0]))

    def steadied(self) -> tuple[np.ndarray, np.ndarray]:
        """Times and positions, without the steps that no vehicle could make. The first few are often wrong."""
        times, positions = np.array(self.path).T
        seconds = np.diff(times)
        speeds = np.diff(positions) / seconds
        if len(speeds) > 5:
            windows = np.lib.stride_tricks.sliding_window_view(speeds, 5)
            sure = np.argsort(np.ptp(windows, axis=1) / (np.abs(windows).min(1) + 3))[:_TRIED]
            trials = [_mended(speeds, seconds, start + 2, np.median(windows[start])) for start in sure]
            speeds = max(trials, key=lambda trial: np.sum((trial == speeds) * (0.3 + np.minimum(np.abs(speeds), 1))))
        return times, np.concatenate([[0], np.cumsum(speeds * seconds)])

    def absorb(self, other: Track) -> None:
        """Take in another part of the same vehicle. Both have just been moved to the same frame."""
        offset = self.path[-1][1] - other.path[-1][1]
        self.strips = other.strips + self.strips
        self.path = [(time, position + offset) for time, position in other.path if time < self.path[0][0]] + self.path


def _mended(speeds: np.ndarray, seconds: np.ndarray, start: int, speed: float) -> np.ndarray:
    """From a step that had this speed, both ways: each speed that is out of reach is replaced by those before it."""
    speeds = speeds.copy()
    for order in (range(start, len(speeds)), range(start, -1, -1)):
        usual, waited = speed, 0.0
        for index in order:
            waited += seconds[index]
            if abs(speeds[index] - usual) < 2 * STEP_M / seconds[index] + 3 * _ACCELERATION * waited:
                usual, waited = (usual + speeds[index]) / 2, 0.0
            else:
                speeds[index] = usual
    return speeds


class Follower:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, strip: Strip | None, time: float, image: np.ndarray | None = None) -> list[Track]:
        """Take a frame in, and return the tracks that have ended. Without a strip, the road is empty."""
        if strip is not None and strip.piece.any():
            self._assign(strip, time, image)
        ended = [t for t in self.tracks if time - t.path[-1][0] > _LOST_S or len(t.strips) > _MOST_STRIPS]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def finish(self) -> list[Track]:
        ended, self.tracks = self.tracks, []
        return ended

    def _assign(self, strip: Strip, time: float, image: np.ndarray | None) -> None:
        spans = {int(piece): strip.y[strip.piece == piece][[0, -1]] for piece in np.unique(strip.piece) if piece}
        middles = {piece: float(np.median(strip.edges[strip.piece == piece])) for piece in spans}
        moves = {track: _moved(track, strip, time) for track in self.tracks}
        owners: dict[int, list[Track]] = {piece: [] for piece in spans}
        for track, (position, _, _) in moves.items():
            (low, high), x = np.add(track.span, position - track.path[-1][1]), track.x
            for piece, (first, last) in spans.items():
                if (
                    min(high, last) - max(low, first) > 0.4 * min(high - low, last - first) - 0.05
                    and abs(middles[piece] - x) < BESIDE_M
                ):
                    owners[piece].append(track)
        for piece, (first, last) in spans.items():  # a poor match is no reason to count a vehicle twice
            for track in () if owners[piece] else self.tracks:
                low, high = np.add(track.span, track.velocity * (time - track.path[-1][0]))
                in_its_place = min(high, last) - max(low, first) > 0.6 * max(high - low, last - first, 2)
                if (
                    in_its_place
                    and abs(middles[piece] - track.x) < BESIDE_M
                    and not any(track in own for own in owners.values())
                ):
                    moves[track] = _moved(track, strip, time, 0.4 * (last - first))
                    owners[piece].append(track)
        pieces = {track: own for track in self.tracks if (own := [piece for piece in spans if track in owners[piece]])}
        for track in pieces:
            position, track.velocity, track.doubt = moves[track]
            track.path.append((time, position))
        for piece, (first, last) in spans.items():  # nothing but a trailer follows this closely, at speed
            for other, (start, _) in spans.items():
                if (
                    first < start < last + _COUPLED_M
                    and owners[piece]
                    and owners[other]
                    and abs(middles[piece] - middles[other]) < BESIDE_M
                ):
                    front, back = owners[piece][0], owners[other][0]
                    if (
                        abs(front.velocity) > 4
                        and abs(front.velocity - back.velocity) + max(front.doubt, back.doubt) < 2
                    ):
                        pieces[front].append(other)
        for piece in spans:
            if not (claims := sorted((track for track in pieces if piece in pieces[track]), key=lambda t: t.doubt)):
                self.tracks.append(Track([], [(time, 0.0)], (0, 0)))
                pieces[self.tracks[-1]] = [piece]
            for part in claims[1:]:  # two tracks on one piece are a vehicle and its trailer
                claims[0].absorb(part)
                pieces[claims[0]] += pieces.pop(part)
                self.tracks.remove(part)

        for track, own in pieces.items():
            shown, position = strip.only(own), track.path[-1][1]
            y = shown.y[shown.piece > 0]
            track.span = y[0], y[-1]
            if len(track.path) <= _UNSURE_STEPS or abs(position - track.anchor) >= _KEPT_EVERY_M:
                track.strips.append((time, shown))
                track.anchor = position
            elif len(track.path) > 3 and track.path[-3][0] > track.standing_since + 2:
                del track.path[-2]  # so that a thing that stands for an hour does not fill the memory
            if image is not None and (central := float(np.exp(-(y**2) / 8).sum())) > (track.photo or (0,))[0]:
                track.photo = central, image


def _moved(track: Track, strip: Strip, time: float, most_m: float = np.inf) -> tuple[float, float, float]:
    """The track's position now, its velocity and the doubt in that. A plain roof keeps the speed that it had."""
    anchor, key, (before, was) = track.anchor, track.strips[-1][1], track.path[-1]
    seconds = max(time - before, 1e-4)
    doubt = min(track.doubt + _ACCELERATION * seconds, _FASTEST)
    reach = min(min(_FASTEST, 5 * doubt + 3) * seconds + 0.1, most_m)
    expected = was + track.velocity * seconds - anchor
    shifts = np.arange(round((expected - reach) / STEP_M), round((expected + reach) / STEP_M) + 1)
    costs = _mismatch(key.height, _ripple(key), strip.height, _ripple(strip), shifts + key.start - strip.start)
    spread = doubt * seconds + STEP_M
    costs += 2 * np.log1p(((shifts * STEP_M - expected) / spread) ** 2 / 4)
    chance = np.exp(costs.min() - costs)
    near = np.abs(shifts - shifts[chance.argmax()]) <= 3
    shift = np.average(shifts[near], weights=chance[near]) * STEP_M
    unsure = (np.average((shifts * STEP_M - shift) ** 2, weights=chance) + (0.6 * STEP_M) ** 2) / seconds**2
    share = doubt**2 / (doubt**2 + unsure)
    velocity = track.velocity + share * ((anchor + shift - was) / seconds - track.velocity)
    return anchor + shift, velocity, float(np.sqrt(share * unsure))


def _ripple(strip: Strip) -> np.ndarray:
    """How the top's brightness changes along the road, squashed so that grain counts beside edges; 0 where unknown."""
    ripple = np.zeros_like(strip.brightness[:, ::2])
    along = strip.brightness[:, ::2]
    ripple[4:-4] = np.nan_to_num(along[3:-5] + along[5:-3] - along[:-8] - along[8:])  # a highlight's slope stays put
    return ripple / (np.abs(ripple) + 5)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _mismatch(
    old_height: np.ndarray, old_ripple: np.ndarray, height: np.ndarray, ripple: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """A negative log likelihood for each offset. A cell that is out of view costs what a fair match does."""
    costs = np.zeros(len(offsets))
    for index, offset in enumerate(offsets):
        for cell in range(max(0, -offset), min(len(old_height), len(height) - offset)):
            then, now = old_height[cell], height[cell + offset]
            if then > 0 and now > 0:
                alike = np.float32(0)
                for across in range(ripple.shape[1]):
                    a, b = old_ripple[cell, across], ripple[cell + offset, across]
                    alike += a * b - np.float32(0.2) * abs(a * a - b * b)
                costs[index] += 0.5 * min(abs(then - now), 0.3) - 0.03 - 0.15 * alike
            elif then + now > 0:
                costs[index] += 0.4
    return costs
