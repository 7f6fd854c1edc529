"""What a vehicle sends with a rectified pair."""

import hashlib
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from roadsight.errors import InputError, about
from roadsight.geometry import Camera
from roadsight.rig import Rig
from roadsight.sources.images import encoded_size

MOST_BODY_BYTES = 64 << 20
MOST_META_BYTES = 1 << 19
Name = Annotated[str, Field(min_length=1, max_length=128)]
Pixel = Annotated[float, Field(ge=-1e5, le=1e5)]
Metres = Annotated[float, Field(ge=-1e4, le=1e4)]
Rectangles = Annotated[list[tuple[Pixel, Pixel, Pixel, Pixel]], Field(max_length=2000)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Position(_Strict):
    """Of the left camera, in WGS 84. Angles are radians."""

    latitude: float = Field(ge=-80, le=84, description="Degrees, within the reach of UTM")
    longitude: float = Field(ge=-180, le=180)
    altitude: float | None = Field(None, ge=-500, le=9000)
    heading: float = Field(ge=-7, le=7, description="Clockwise from true north")
    tilt: tuple[Annotated[float, Field(ge=-1, le=1)], Annotated[float, Field(ge=-1, le=1)]] | None = Field(
        None, description="Pitch, nose down, and roll, right side down. Without them the road is taken to be level"
    )
    speed: float | None = Field(None, ge=0, le=150)


class Calibration(_Strict):
    """Of the images as they are sent."""

    fx: float = Field(ge=10, le=1e5)
    fy: float = Field(ge=10, le=1e5)
    cx: Pixel
    cy: Pixel
    baseline_m: float = Field(ge=0.01, le=10)
    disparity_offset_px: Pixel = 0.0
    correction: list[Annotated[float, Field(ge=-0.1, le=0.1)]] = Field([], max_length=8)

    @classmethod
    def of(cls, rig: Rig) -> Calibration:
        values = {"baseline_m": rig.baseline_m, "disparity_offset_px": rig.disparity_offset_px}
        return cls(**vars(rig.camera), **values, correction=list(rig.correction))

    def rig(self, size: tuple[int, int]) -> Rig:
        if not (-size[0] < self.cx < 2 * size[0] and -size[1] < self.cy < 2 * size[1]):
            raise InputError(f"meta.calibration: the principal point lies far outside the {size[0]}×{size[1]} images")
        camera = Camera(self.fx, self.fy, self.cx, self.cy)
        return Rig(camera, self.baseline_m, size, self.disparity_offset_px, tuple(self.correction))


class Detection(_Strict):
    label: Name
    score: float = Field(ge=0, le=1)
    center: tuple[Metres, Metres, Metres]
    size: tuple[Metres, Metres, Metres]
    yaw: float = Field(ge=-7, le=7)
    box2d: tuple[Pixel, Pixel, Pixel, Pixel]


class Meta(_Strict):
    format: Literal[1] = 1
    vehicle: Name
    time: float | None = Field(None, ge=0, le=1e10, description="Seconds, Unix time where it is known")
    position: Position
    calibration: Calibration
    detections: list[Detection] = Field([], max_length=1000)
    blanked_left: Rectangles = []
    blanked_right: Rectangles = []


class Upload(NamedTuple):
    meta: bytes  # JSON
    left: bytes
    right: bytes

    @property
    def id(self) -> str:
        """The same content is the same upload, however often it is sent."""
        return hashlib.sha256(self.packed()).hexdigest()[:32]

    def checked(self) -> tuple[Meta, Rig]:
        """All that can be checked without decoding the images. A refusal starts with the field."""
        if len(self.meta) > MOST_META_BYTES:
            raise InputError(f"meta: it is over the limit of {MOST_META_BYTES >> 10} kB")
        try:
            meta = Meta.model_validate_json(self.meta)
        except ValidationError as error:
            raise InputError(first_mistake(error, "meta")) from None
        if abs(meta.position.latitude) + abs(meta.position.longitude) < 1e-4:
            raise InputError("meta.position.latitude: 0, 0 is what a receiver says before it has a fix")
        with about("left"):
            size = encoded_size(self.left)
        with about("right"):
            if encoded_size(self.right) != size:
                raise InputError("its size is not that of the left image")
        return meta, meta.calibration.rig(size)

    def packed(self) -> bytes:
        """The lengths of the first two parts, and then all three."""
        return b"".join([len(self.meta).to_bytes(4), len(self.left).to_bytes(4), *self])

    @classmethod
    def unpacked(cls, content: bytes) -> Upload:
        first = 8 + int.from_bytes(content[:4])
        second = first + int.from_bytes(content[4:8])
        return cls(content[8:first], content[first:second], content[second:])


def first_mistake(error: ValidationError, root: str) -> str:
    first = error.errors()[0]
    return f"{'.'.join(str(key)[:40] for key in (root, *first['loc']))}: {first['msg'][0].lower()}{first['msg'][1:]}"
