"""Rendered drives along the demo's street, with GPS that is off by a metre."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from roadsight.files import write_bytes
from roadsight.sources.images import encode_image
from roadsight.synthetic.demo import POSE, RIG, demo_street
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.render import Pose, Stage
from roadsight.synthetic.street import Street

DRIVE_RIG = RIG.scaled(2 / 3, 2 / 3, (828, 250))
ORIGIN = (49.0, 9.0, 110.0)  # latitude, longitude and altitude of the street's origin. It runs east
_METRES_A_DEGREE = (111_210.0, 73_172.0)  # north and east, there


def write_drive(folder: Path, street: Street, stops: Sequence[float], error_m: Sequence[float], x: float = 1.7) -> Path:
    """A frame at each of these distances along the street, with `gps.csv`. The error is east, north and up."""
    stage, rows = Stage(Mesh.join([street.scenery, *(actor.mesh for actor in street.actors)]), street.light), []
    DRIVE_RIG.save(folder / "rig.yaml")
    for index, z in enumerate(stops):
        pair = stage.pair(
            DRIVE_RIG, Pose(POSE.rotation, np.array([x, POSE.position[1], z])), np.random.default_rng(index)
        )
        for side, image in (("left", pair.left), ("right", pair.right)):
            write_bytes(folder / side / f"{index:03d}.png", encode_image(image, ".png"))
        east, north, up = np.add((z, -x, -POSE.position[1]), error_m)
        latitude, longitude = np.add(ORIGIN[:2], np.divide((north, east), _METRES_A_DEGREE))
        rows.append(f"{index:03d},{latitude:.9f},{longitude:.9f},{ORIGIN[2] + up:.2f},90\n")
    write_bytes(folder / "gps.csv", ("frame,latitude,longitude,altitude,heading\n" + "".join(rows)).encode())
    return folder


def write_demo_drives(folder: Path, frames: int = 6) -> list[Path]:
    """The cars leave after the first, and the armchair stays."""
    first = demo_street()
    later = replace(first, actors=first.actors[-1:])
    plans = (
        (first, -3.0, (0, 0, 0), 1.7),
        (later, -2.0, (0.8, -0.6, 0.5), 0.4),
        (later, -1.0, (-0.7, 0.7, -0.8), -1.2),
    )
    return [
        write_drive(
            folder / f"vehicle-{number}", street, list(start + 2.1 * np.arange(frames) * (1 + (number > 1))), error, x
        )
        for number, (street, start, error, x) in enumerate(plans, 1)
    ]
