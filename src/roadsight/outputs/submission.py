"""Results as KITTI's test server takes them: a zip with a file for every frame, and its three classes only."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from roadsight.outputs import Write
from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame
from roadsight.sources.labels import format_labels


@contextmanager
def submission_writer(file: BinaryIO) -> Iterator[Write]:
    def write(frame: StereoFrame, scene: Scene) -> None:
        scored = scene.candidates[np.isin(scene.candidates.label, ("car", "pedestrian", "cyclist"))]
        archive.writestr(f"{frame.name}.txt", format_labels(scored, scene.rig.label_from_camera))

    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        yield write
