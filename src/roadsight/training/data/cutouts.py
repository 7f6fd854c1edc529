"""Things cut out of training images along their silhouettes, and kept as PNG files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from roadsight.files import write_bytes
from roadsight.geometry import Boxes, Camera
from roadsight.perception.close_ups import PEOPLE
from roadsight.sources.images import as_image, encode_image, rgb
from roadsight.training.data.frames import Frame
from roadsight.training.data.outliner import silhouettes

CLUTTER = "clutter"
_MARGIN = 0.15  # of a box's height


@dataclass(frozen=True, eq=False)
class Cutout:
    camera: Camera
    box: Boxes  # of one thing
    pixels: np.ndarray  # RGBA
    corner: np.ndarray  # where they start in the camera's image

    @property
    def is_person(self) -> bool:
        return self.box.label[0] in PEOPLE


def cut_out(things: Sequence[tuple[Frame, Boxes]], folder: Path) -> list[Cutout]:
    """Those that are in `folder` already are not outlined again."""
    paths, pictures, corners = [], [], []
    for frame, box in things:
        box2d = box.box2d[0]
        margin = _MARGIN * (box2d[3] - box2d[1])
        (left, top), (right, bottom) = np.maximum(box2d[:2] - margin, 0).astype(int), (box2d[2:] + margin).astype(int)
        paths.append(folder / f"{frame.name}_{left}_{top}_{right}_{bottom}.png")
        pictures.append(rgb(as_image(frame.left))[top:bottom, left:right].copy())
        corners.append(np.array([left, top]))
    if missing := [index for index, path in enumerate(paths) if not path.exists()]:
        boxes = [things[index][1].box2d[0] - np.tile(corners[index], 2) for index in missing]
        for index, alpha in zip(missing, silhouettes([pictures[index] for index in missing], boxes), strict=True):
            write_bytes(paths[index], encode_image(alpha, ".png"))
    return [
        Cutout(frame.rig.camera, box, np.dstack([picture, cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)]), corner)
        for (frame, box), picture, path, corner in zip(things, pictures, paths, corners, strict=True)
    ]
