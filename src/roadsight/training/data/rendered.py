"""Rendered training frames, written once in KITTI's object layout. A frame that exists is kept."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from roadsight.files import write_bytes
from roadsight.geometry import Boxes, Camera
from roadsight.rig import Rig
from roadsight.rig.formats import kitti
from roadsight.sources.images import encode_image, read_image
from roadsight.sources.labels import format_labels
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.obstacles import Props
from roadsight.synthetic.render import Pose
from roadsight.synthetic.street import Street
from roadsight.training.data.frames import Frame
from roadsight.training.data.inserted import usual_ground

_LEFT_TRAIN_QUALITY = 50  # the JPEG quality of the left training images, which what is pasted must share


def write_streets(folder: Path, count: int, library: Sequence[Mesh], seed: int) -> None:
    """Streets seen by many rigs, from a small robot's to a lorry's, with exact disparity."""
    for _, name, rng in _missing(folder, [f"{index:06d}" for index in range(count)], seed):
        small = rng.random() < 0.25
        focal, size = rng.uniform(480, 760), (960, 352)
        baseline = rng.uniform(0.08, 0.2) if small else np.exp(rng.uniform(np.log(0.12), np.log(1.1)))
        height = rng.uniform(0.25, 0.9) if small else rng.uniform(1.2, 2.4)
        rig = Rig(Camera(focal, focal, size[0] / 2, rng.uniform(120, 180)), baseline, size)
        pose = Pose.above_ground(height, rng.normal(0, 0.015), rng.normal(0, 0.012), x=rng.uniform(0.5, 2))
        view = Street.random(rng, library).render(rig, pose, rng, noise=rng.uniform(0.3, 2))
        disparity = np.clip(256 * rig.disparity_at(view.depth), 1, 65535).astype(np.uint16)
        write_bytes(folder / "disparity" / f"{name}.png", encode_image(disparity, ".png"))
        write_frame(folder, name, [view.left, view.right], rig, view.boxes, 95)


def write_left_obstacles(folder: Path, frames: Sequence[Frame], library: Sequence[Mesh], seed: int) -> None:
    """Labelled left images with obstacles standing where the ground usually is."""
    for index, name, rng in _missing(folder, [frame.name for frame in frames], seed):
        frame = frames[index]
        assert frame.boxes is not None
        image = read_image(frame.left)
        added = insert_obstacles(
            [image], frame.rig, usual_ground(frame.boxes, rng), frame.boxes, 5, rng, Props(library)
        )
        write_frame(folder, name, [image], frame.rig, Boxes.join([frame.boxes, added]), _LEFT_TRAIN_QUALITY)


def write_frame(folder: Path, name: str, views: Sequence[np.ndarray], rig: Rig, boxes: Boxes, quality: int) -> None:
    """The left image goes last, since it is what marks the frame as complete."""
    write_bytes(folder / "calib" / f"{name}.txt", kitti.write(rig).encode())
    write_bytes(folder / "label_2" / f"{name}.txt", format_labels(boxes, rig.label_from_camera).encode())
    for camera, view in reversed(list(enumerate(views, 2))):
        encoded = encode_image(view, ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality)
        write_bytes(folder / f"image_{camera}" / f"{name}.jpg", encoded)


def _missing(folder: Path, names: Sequence[str], seed: int) -> Iterator[tuple[int, str, np.random.Generator]]:
    for index, name in enumerate(names):
        if not (folder / "image_2" / f"{name}.jpg").exists():
            yield index, name, np.random.default_rng([seed, index])
