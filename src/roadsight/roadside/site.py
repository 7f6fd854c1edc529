"""The site file. docs/roadside.md describes it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config

from roadsight.settings import SettingsFile
from roadsight.sources.calibration import Calibration
from roadsight.sources.frame import Source
from roadsight.sources.opening import Reading, open_source

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, Field(min_length=1, max_length=4096)]


@with_config(_STRICT)
@dataclass(frozen=True)
class Place:
    """Where the road point under a pair's middle lies on the site, and how far the pair is turned, anticlockwise."""

    x: float
    y: float = 0.0
    yaw_deg: float = 0.0


@with_config(_STRICT)
@dataclass(frozen=True)
class Surveyed:
    pixel: tuple[float, float]  # of a mark on the road, in the raw left image
    site: tuple[float, float, float]


@with_config(_STRICT)
@dataclass(frozen=True)
class Pair:
    left: Text
    right: Text | None = None
    calib: Text | None = None
    right_calib: Text | None = None
    unit: Literal["m", "cm", "mm"] | None = None
    lens: Literal["pinhole", "fisheye"] | None = None
    topics: tuple[str, ...] = ()
    name: Text | None = None
    pose: Place | None = None
    points: Annotated[tuple[Surveyed, ...], Field(max_length=1000)] = ()

    def open(self) -> Source:
        files = tuple(Path(path) for path in (self.calib, self.right_calib) if path)
        return open_source(self.left, self.right, Reading(Calibration(files, self.unit, self.lens), self.topics))


@with_config(_STRICT)
@dataclass(frozen=True)
class Lane:
    name: Annotated[str, Field(min_length=1, max_length=64)]
    x: tuple[float, float]  # its edges, across the road


@with_config(_STRICT)
@dataclass(frozen=True)
class ClassLimits:
    """The most that each class may measure, in metres. What passes them all is articulated."""

    motorcycle_width: Positive = 1.2
    car_height: Positive = 1.8
    van_height: Positive = 2.85
    van_width: Positive = 2.2
    lorry_length: Positive = 13.8

    def class_of(self, length: float, width: float, height: float) -> str:
        if width <= self.motorcycle_width:
            return "motorcycle"
        if width <= self.van_width and height <= self.van_height:
            return "car" if height <= self.car_height else "van"
        return "lorry" if length <= self.lorry_length else "articulated"


@with_config(_STRICT)
@dataclass(frozen=True)
class Site:
    pairs: Annotated[tuple[Pair, ...], Field(min_length=1, max_length=32)]
    fps: Annotated[float, Field(gt=0, le=1000)] | None = None
    lanes: Annotated[tuple[Lane, ...], Field(max_length=32)] = ()
    classes: ClassLimits = field(default_factory=ClassLimits)
    roadsight_site: Literal["1"] = "1"  # the format's version

    @classmethod
    def load(cls, path: str | Path) -> Site:
        """Paths in the file are relative to it."""
        file = SettingsFile(Path(path))
        site, pairs = file.as_type(cls), []
        for index, pair in enumerate(site.pairs):
            paths = {}
            for key in ("left", "right", "calib", "right_calib"):
                if name := getattr(pair, key):
                    paths[key] = str(own := file.path.parent / Path(name).expanduser())
                    if not own.exists() and not set(name) & set("*?["):
                        raise file.mistake(("pairs", index, key), f"{own} does not exist")
            if 0 < len(pair.points) < 3:
                raise file.mistake(("pairs", index, "points"), "a pose needs at least three, and not in a line")
            pairs.append(replace(pair, **paths, name=pair.name or f"pair {index + 1}"))  # type: ignore[arg-type]
        for index, lane in enumerate(site.lanes):
            if not 1 <= lane.x[1] - lane.x[0] <= 20:
                raise file.mistake(("lanes", index, "x"), "give the left edge and then the right, 1 to 20 m apart")
            if any(lane.x[0] < other.x[1] - 0.01 and other.x[0] < lane.x[1] - 0.01 for other in site.lanes[:index]):
                raise file.mistake(("lanes", index, "x"), "it overlaps an earlier lane")
        return replace(site, pairs=tuple(pairs))
