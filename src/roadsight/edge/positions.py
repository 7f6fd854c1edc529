"""Where each frame was taken: from KITTI's oxts, a bag's NavSatFix, or a GPX or CSV file."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import gpxpy
import numpy as np
from pydantic import ValidationError
from pyproj import Geod

from roadsight.edge.messages import Position, first_mistake
from roadsight.errors import InputError, about
from roadsight.files import read_text
from roadsight.rig.formats.text import numbers
from roadsight.sources.frame import NS, Source, StereoFrame
from roadsight.sources.tables import frame_key, read_table, table_number

Locator = Callable[[StereoFrame, int], Position]  # of a frame, and its place in the source
EARTH = Geod(ellps="WGS84")
_KITTI_MOUNT = (1.08, -0.26, 0.72)  # its left colour camera: ahead of, left of and above the GPS unit
_LARGEST_BYTES = 200 << 20
_MOST_GAP_S = 3.0
_COURSE_M = 6.0  # to either side, over which a heading is taken from the track
_HEADINGS = {
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "altitude": ("altitude", "alt", "elevation", "ele"),
    "heading": ("heading", "course", "bearing"),
    "speed": ("speed",),
    "time": ("time", "timestamp"),
}


@dataclass(frozen=True, eq=False)
class Track:
    """Rows of time, latitude, longitude, altitude, heading in degrees and speed, with NaN for what is not known."""

    fixes: np.ndarray
    names: dict[str, int]  # the row of each frame, where the file names them

    @classmethod
    def of(cls, rows: list[list[float]], names: dict[str, int] | None = None) -> Track:
        """With heading and speed taken from the way that it runs, where they are missing."""
        if not rows:
            raise InputError("it holds no position")
        fixes = np.array(rows, float)
        if not names and np.isfinite(fixes[:, 0]).all():
            fixes = fixes[np.argsort(fixes[:, 0], kind="stable")]
        time, latitude, longitude = fixes.T[:3]
        travelled = np.r_[0, np.cumsum(EARTH.line_lengths(longitude, latitude))] if len(fixes) > 1 else np.zeros(1)
        before = (np.searchsorted(travelled, travelled - _COURSE_M, "right") - 1).clip(0)
        after = np.searchsorted(travelled, travelled + _COURSE_M).clip(max=len(fixes) - 1)
        course, _, apart = EARTH.inv(longitude[before], latitude[before], longitude[after], latitude[after])
        course = np.where(apart > 0.6 * (travelled[after] - travelled[before]) + 0.5, course, np.nan)  # not standing
        with np.errstate(divide="ignore", invalid="ignore"):
            derived = np.column_stack([course, apart / (time[after] - time[before])])
        fixes[:, 4:] = np.where(np.isfinite(fixes[:, 4:]), fixes[:, 4:], derived)
        return cls(fixes, names or {})

    def row_for(self, frame: StereoFrame, index: int, count: int | None, start: float | None) -> np.ndarray:
        times = self.fixes[:, 0]
        if self.names:
            if frame_key(frame.name) not in self.names:
                raise InputError("no line of the GPS file names it")
            return self.fixes[self.names[frame_key(frame.name)]]
        time = None if frame.time is None else frame.time + (start or 0)
        same_clock = time is not None and (time > 1e8) == (times[0] > 1e8) and np.isfinite(times).all()
        if time is None or not same_clock:
            if count != len(times):
                raise InputError(
                    f"the frames have no times on the GPS file's clock, and its {len(times)} positions are not one a "
                    "frame. Give --start, or a `frame` column"
                )
            return self.fixes[index]
        after = int(np.searchsorted(times, time).clip(max=len(times) - 1))
        first, last = self.fixes[max(after - 1, 0)], self.fixes[after].copy()
        if not first[0] - 0.05 <= time <= last[0] + 0.05 or (
            last[0] - first[0] > _MOST_GAP_S and last[0] - time > 0.05
        ):
            raise InputError(f"there is no GPS fix around its time, {time:.1f} s")
        last[[2, 4]] = first[[2, 4]] + (last[[2, 4]] - first[[2, 4]] + 180) % 360 - 180
        return first + np.clip((time - first[0]) / max(last[0] - first[0], 1e-9), 0, 1) * (last - first)


def locator(
    source: Source,
    path: Path,
    gps: Path | None = None,
    start: str | None = None,
    mount: tuple[float, ...] | None = None,
) -> Locator:
    """`start` is when a recording without a clock began. `mount` is from antenna to camera: ahead, left, up."""
    if gps is None and (path.suffix in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").exists()):
        with about(path):
            track = _bag_track(path)
    elif gps is None:
        return lambda frame, _: _oxts(frame, mount or _KITTI_MOUNT)
    else:
        track = _gpx_track(gps) if gps.suffix.lower() == ".gpx" else _csv_track(gps)
    if start and not np.isfinite(_seconds(start)):
        raise InputError(f"--start takes a time such as 2026-05-01T12:00:00Z, not {start!r}")

    def locate(frame: StereoFrame, index: int) -> Position:
        _, latitude, longitude, altitude, heading, speed = track.row_for(
            frame, index, source.count, _seconds(start) if start else None
        )
        if np.isnan(heading):
            raise InputError("its heading is not known, since the GPS track does not move there")
        return _position(latitude, longitude, altitude, np.radians(heading), None, speed, mount or (0, 0, 0))

    return locate


def _position(
    latitude: float, longitude: float, altitude: float, heading: float, tilt: tuple | None, speed: float, mount: tuple
) -> Position:
    bearing = np.degrees(heading - np.arctan2(mount[1], mount[0]))
    longitude, latitude, _ = EARTH.fwd(longitude, latitude, bearing, np.hypot(*mount[:2]))
    height, speed = (float(x) if np.isfinite(x) else None for x in (altitude + mount[2], speed))  # type: ignore[assignment]
    try:
        return Position(
            latitude=latitude,
            longitude=longitude,
            altitude=height,
            heading=heading % (2 * np.pi),
            tilt=tilt,
            speed=speed,
        )
    except ValidationError as error:
        raise InputError(first_mistake(error, "position")) from None


def _oxts(frame: StereoFrame, mount: tuple) -> Position:
    """A file a frame in KITTI's raw layout, and a line a frame in its tracking layout."""
    home = (frame.path or Path()).absolute().parent
    raw, tracking = (home.parent.parent / "oxts" / name for name in (f"data/{frame.name}.txt", f"{home.name}.txt"))
    if not raw.parent.is_dir() and not tracking.exists():
        raise InputError("no GPS was found for it. Give a GPX or CSV file with --gps")
    path, line = (tracking, int(frame.name)) if tracking.exists() else (raw, 0)
    lines = read_text(path, _LARGEST_BYTES).splitlines()
    with about(path):
        if line >= len(lines) or len(values := numbers(lines[line], "the position")) < 8:
            raise InputError(
                f"line {line + 1} should start with latitude, longitude, altitude, roll, pitch, yaw and velocity"
            )
        latitude, longitude, altitude, roll, pitch, yaw, north, east = values[:8].tolist()
        return _position(latitude, longitude, altitude, np.pi / 2 - yaw, (pitch, roll), np.hypot(north, east), mount)


def _bag_track(path: Path) -> Track:
    from roadsight.sources.bags.messages import stamp_ns
    from roadsight.sources.bags.storage import Bag

    bag = Bag(path)
    if not (topics := [topic for topic, kind in bag.topics.items() if kind.endswith("/NavSatFix")]):
        raise InputError("it has no NavSatFix topic. Give a GPX or CSV file with --gps")
    fixes = (fix for _, fix in bag.messages([max(topics, key=lambda topic: bag.counts[topic])]))
    good = (fix for fix in fixes if fix.status.status >= 0 and np.isfinite(fix.latitude + fix.longitude))
    return Track.of([[stamp_ns(fix) / NS, fix.latitude, fix.longitude, fix.altitude, np.nan, np.nan] for fix in good])


def _gpx_track(path: Path) -> Track:
    text = read_text(path, _LARGEST_BYTES)
    with about(path):
        try:
            points = list(gpxpy.parse(text).walk(only_points=True))
        except (gpxpy.gpx.GPXException, ValueError) as error:
            raise InputError(f"this is not GPX ({str(error)[:120]})") from None
        return Track.of(
            [[_seconds(str(p.time)), p.latitude, p.longitude, p.elevation, p.course, p.speed] for p in points]
        )


def _csv_track(path: Path) -> Track:
    rows, names = [], {}
    for number, row in read_table(path, [_HEADINGS["latitude"], _HEADINGS["longitude"]], _LARGEST_BYTES):
        cells = {key: next((row[name] for name in own if name in row), "") for key, own in _HEADINGS.items()}
        rows.append([_seconds(cells["time"]), *(table_number(cells[key]) for key in list(_HEADINGS)[:5])])
        if not (abs(rows[-1][1]) <= 90 and abs(rows[-1][2]) <= 180) or (cells["time"] and np.isnan(rows[-1][0])):
            raise InputError(f"{path}: line {number} needs decimal degrees, and any time as seconds or in ISO 8601")
        if "frame" in row:
            names[frame_key(Path(row["frame"]).stem if row["frame"][-1:].isalpha() else row["frame"])] = len(rows) - 1
    with about(path):
        return Track.of(rows, names)


def _seconds(text: str) -> float:
    """Of a number, a Unix time in ms, µs or ns, or a date, which is UTC unless it says otherwise. Else NaN."""
    if np.isfinite(value := table_number(text)):
        return value / 1000 ** max(0, int(np.log10(abs(value) + 1) - 8) // 3)
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
