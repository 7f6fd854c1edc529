"""3D boxes, held as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, overload

import numpy as np

CLASSES = ("car", "van", "truck", "pedestrian", "cyclist")
UNKNOWN = "unknown"
DONT_CARE = "dontcare"  # a region whose objects have no labels

# Corners in units of (length, height, width): the bottom face and then the top, each starting at the front.
_CORNERS = 0.5 * np.array([(x, y, z) for y in (1, -1) for x, z in ((1, 1), (1, -1), (-1, -1), (-1, 1))])
EDGES = ((0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6), (6, 7), (7, 4), (0, 4), (1, 5), (2, 6), (3, 7))


def wrap_angle(angle: np.ndarray) -> np.ndarray:
    """The same angles within [-pi, pi)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def yaw_rotation(yaw: np.ndarray | float) -> np.ndarray:
    """Rotations (..., 3, 3) about y, as KITTI has them: at yaw 0 a box heads along +x, at -pi/2 along +z."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    zero, one = np.zeros_like(cos), np.ones_like(cos)
    return np.stack([cos, zero, sin, zero, one, zero, -sin, zero, cos], axis=-1).reshape(*np.shape(yaw), 3, 3)


@dataclass(frozen=True)
class Box:
    """One object, in plain Python values. The fields are those of `Boxes`."""

    label: str
    score: float
    anomaly: float
    center: tuple[float, float, float]
    size: tuple[float, float, float]
    yaw: float
    box2d: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Boxes:
    """N objects. Iterating gives a `Box` each, and a mask or index array gives fewer `Boxes`.

    >>> cars = scene.objects[scene.objects.label == "car"]
    """

    label: np.ndarray  # (N,) lower-case class names
    score: np.ndarray  # (N,) 0 to 1
    anomaly: np.ndarray  # (N,) 0 to 1: how much more it looks like an obstacle than like a known class
    center: np.ndarray  # (N, 3) the middle of the box, metres
    size: np.ndarray  # (N, 3) length, width, height
    yaw: np.ndarray  # (N,) KITTI's rotation about y
    box2d: np.ndarray  # (N, 4) left, top, right, bottom in the left image

    @classmethod
    def of(cls, boxes: Sequence[Box]) -> Boxes:
        """Single boxes, gathered. `Boxes.of([])` is the empty set."""

        def column(name: str, *shape: int) -> np.ndarray:
            return np.array([getattr(box, name) for box in boxes], float).reshape(len(boxes), *shape)

        label = np.array([box.label for box in boxes], str)
        numbers = column("score"), column("anomaly"), column("center", 3), column("size", 3), column("yaw")
        return cls(label, *numbers, column("box2d", 4))

    @classmethod
    def join(cls, parts: Sequence[Boxes]) -> Boxes:
        """One or more sets, end to end."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.label)

    @overload
    def __getitem__(self, which: int) -> Box: ...
    @overload
    def __getitem__(self, which: np.ndarray | slice) -> Boxes: ...
    def __getitem__(self, which: int | np.ndarray | slice) -> Box | Boxes:
        columns = [getattr(self, field.name)[which] for field in fields(self)]
        if isinstance(which, int | np.integer):
            values: list[Any] = [tuple(value.tolist()) if value.ndim else value.item() for value in columns]
            return Box(*values)
        return Boxes(*columns)

    def __iter__(self) -> Iterator[Box]:
        return (self[index] for index in range(len(self)))

    def relabelled(self, labels: Sequence[str] | np.ndarray) -> Boxes:
        return replace(self, label=np.array(labels, str))

    @property
    def alpha(self) -> np.ndarray:
        """Heading relative to the ray through the centre: KITTI's observation angle."""
        return wrap_angle(self.yaw - np.arctan2(self.center[:, 0], self.center[:, 2]))

    def rotations(self, camera_from_level: np.ndarray | None = None) -> np.ndarray:
        """Each box's length, height and width axes, as the columns of (N, 3, 3).

        With `Road.camera_from_level`, the boxes stand upright on that road; without it, upright in the camera.
        """
        rotation = yaw_rotation(self.yaw)
        return rotation if camera_from_level is None else camera_from_level @ rotation

    def quaternions(self, camera_from_level: np.ndarray | None = None) -> np.ndarray:
        """Orientations (N, 4) as x, y, z, w, of boxes whose own x, y and z are length, width and up, as in ROS."""
        from scipy.spatial.transform import Rotation

        axes = self.rotations(camera_from_level)[:, :, [0, 2, 1]] * (1, 1, -1)
        return Rotation.from_matrix(axes).as_quat() if len(self) else np.zeros((0, 4))

    def corners(self, camera_from_level: np.ndarray | None = None) -> np.ndarray:
        """Corners (N, 8, 3), which `EDGES` joins. The bottom face comes first, and 0, 1, 5, 4 is the front."""
        local = _CORNERS * self.size[:, None, [0, 2, 1]]
        return local @ self.rotations(camera_from_level).transpose(0, 2, 1) + self.center[:, None]

    def contains(
        self, points: np.ndarray, margin: np.ndarray | float = 0.0, camera_from_level: np.ndarray | None = None
    ) -> np.ndarray:
        """Whether (N, M) each box holds each point (M, 3), or comes within a `margin` of it, which may be (M,)."""
        local = (points - self.center[:, None]) @ self.rotations(camera_from_level)
        return (np.abs(local) - self.size[:, None, [0, 2, 1]] / 2).max(2) <= margin
