"""The street and the gantry of `roadsight demo`."""

from pathlib import Path

import numpy as np

from roadsight.files import write_bytes
from roadsight.geometry import Camera
from roadsight.geometry.boxes import UNKNOWN
from roadsight.rig import Rig
from roadsight.rig.formats import kitti
from roadsight.sources.images import encode_image
from roadsight.sources.labels import format_labels
from roadsight.synthetic.gantry import Gantry, Mount
from roadsight.synthetic.mesh import Material, Mesh, block
from roadsight.synthetic.render import Light, Pose
from roadsight.synthetic.scenery import scenery
from roadsight.synthetic.street import AWAY, ONCOMING, Actor, Street, StreetView
from roadsight.synthetic.traffic import queue
from roadsight.synthetic.vehicles import PAINTS, vehicle

RIG = Rig(Camera(720.0, 720.0, 620.5, 180.0), 0.54, (1242, 375))
POSE = Pose.above_ground(1.65, x=1.7)


def demo_street() -> Street:
    """Parked cars, one coming the other way, and an armchair that fell off a lorry."""
    rng = np.random.default_rng(4)
    cars = ((5, 5.5, 11.5, AWAY), (0, 5.45, 18.5, AWAY), (6, -1.9, 15.5, ONCOMING), (1, -5.5, 13.0, ONCOMING),
            (8, 5.5, 31.0, AWAY), (2, -1.6, 33.0, ONCOMING))  # fmt: skip
    actors = [Actor("car", vehicle("car", rng, PAINTS[paint]), x, z, yaw) for paint, x, z, yaw in cars]
    actors.append(Actor(UNKNOWN, _armchair(), 1.9, 13.5, 0.55))
    return Street(scenery(6.6, np.random.default_rng(11)), actors, Light(2.5, 0.9, 0.62, 0.62, 0.1))


def demo_view() -> StreetView:
    return demo_street().render(RIG, POSE, np.random.default_rng(0))


def write_demo_pair(folder: Path) -> StreetView:
    """Render the street into `left/street.png`, `right/street.png` and `calib.txt`, with its true boxes."""
    view = demo_view()
    for side, image in (("left", view.left), ("right", view.right)):
        write_bytes(folder / side / "street.png", encode_image(image, ".png"))
    write_bytes(folder / "calib.txt", kitti.write(RIG).encode())
    write_bytes(folder / "label_2" / "street.txt", format_labels(view.boxes).encode())
    return view


def demo_site() -> Gantry:
    """A car, an articulated lorry, a van and a motorcycle, under a pair of fisheye cameras."""
    traffic = queue(("car", "articulated", "van", "motorcycle"), 0, np.random.default_rng(2))
    return Gantry(traffic, mount=Mount(size=(640, 480)), seed=2)


def write_demo_site(folder: Path) -> Path:
    site = demo_site()
    return site.write(folder, site.frames, ".jpg")


def _armchair() -> Mesh:
    cloth, wood = Material(0.86, 0.58, 0.14, 0.28, 0.12), Material(0.2, 0.13, 0.08)
    parts = [
        block((-0.5, 0.5), (0.12, 0.34), (-0.42, 0.42), cloth),
        block((-0.33, 0.33), (0.35, 0.48), (-0.45, 0.25), cloth._replace(red=0.93, green=0.68, blue=0.22)),
        block((-0.42, 0.42), (0.3, 1.02), (0.24, 0.45), cloth),
    ]
    for side in (-1, 1):
        parts.append(block((0.34 * side, 0.53 * side), (0.3, 0.66), (-0.43, 0.4), cloth))
        parts += [block((0.38 * side, 0.46 * side), (0, 0.12), (z, z + 0.08), wood) for z in (-0.38, 0.3)]
    return Mesh.join(parts).grounded()
