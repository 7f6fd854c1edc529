"""Scenes for the Rerun viewer, as an .rrd file or live. This needs the `view` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, BinaryIO

import numpy as np

from roadsight.errors import InputError
from roadsight.outputs import Write
from roadsight.outputs.drawing import colour_of
from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame
from roadsight.sources.images import rgb

_MOST_POINTS = 120_000


@contextmanager
def rerun_writer(file: BinaryIO | None) -> Iterator[Write]:
    """Writes to `file`, or without one opens the viewer."""
    try:
        import rerun
    except ModuleNotFoundError:
        raise InputError("this needs Rerun. In the project's folder, run: pip install '.[view]'") from None
    recording, numbers = rerun.RecordingStream("roadsight"), count()
    if file:
        recording.save(file.name)
    else:
        try:
            recording.spawn()
        except RuntimeError:
            raise InputError(
                "the Rerun viewer did not start. Use --save rrd, and open that file with `rerun`"
            ) from None
    recording.log("world", rerun.ViewCoordinates.RDF, static=True)

    def write(frame: StereoFrame, scene: Scene) -> None:
        recording.set_time("frame", sequence=next(numbers))
        if frame.time_ns is not None:
            recording.set_time("time", timestamp=np.datetime64(frame.time_ns, "ns"))
        for path, entity in _entities(rerun, scene).items():
            recording.log(path, entity)

    try:
        yield write
    finally:
        recording.disconnect()


def _entities(rerun: Any, scene: Scene) -> dict[str, Any]:
    cloud, boxes = scene.cloud(), scene.objects
    every = len(cloud) // _MOST_POINTS + 1
    ids = [f" {track}" for track in scene.tracks.id] if scene.tracks else [""] * len(boxes)
    return {
        "world/camera": rerun.Pinhole(image_from_camera=scene.rig.camera.matrix, resolution=scene.rig.size),
        "world/camera/image": rerun.Image(rgb(scene.left)).compress(jpeg_quality=85),
        "world/cloud": rerun.Points3D(cloud.points[::every], colors=cloud.colors[::every]),
        "world/objects": rerun.Boxes3D(
            centers=boxes.center,
            sizes=boxes.size,
            quaternions=boxes.quaternions(scene.camera_from_boxes),
            colors=np.array([colour_of(box.label) for box in boxes], np.uint8).reshape(-1, 3),
            labels=[box.label + track for box, track in zip(boxes, ids, strict=True)],
        ),
        "clear_ahead": rerun.Scalars(scene.clear_ahead),
    }
