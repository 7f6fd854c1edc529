"""Every output by its name in `--save`, and writing a run's outputs so that no file is ever left half written."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.files import replacing, write_bytes
from roadsight.outputs import Write
from roadsight.outputs.clouds import CLOUD_FORMATS
from roadsight.outputs.picture import draw_picture
from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame
from roadsight.sources.images import encode_image
from roadsight.sources.labels import format_labels

# The outputs that are one file for the run, and their writers, which are imported only when they are asked for.
_STREAMS = {
    "objects": ("objects.jsonl", "objects:objects_writer"),
    "kitti-server": ("kitti-server.zip", "submission:submission_writer"),
    "video": ("picture.mp4", "video:video_writer"),
    "mcap": ("scenes.mcap", "ros:mcap_writer"),
    "rrd": ("scenes.rrd", "viewer:rerun_writer"),
}


def _depth_png(scene: Scene) -> bytes:
    """Millimetres, as ROS and Open3D have them, and 0 for what was not seen or does not fit."""
    millimetres = np.where(scene.seen & (scene.depth < 65.535), 1000 * scene.depth + 0.5, 0)
    return encode_image(millimetres.astype(np.uint16), ".png")


def _frame_files(cloud_format: str) -> dict[str, tuple[str, Callable[[Scene], bytes]]]:
    """The outputs that have a file a frame: the suffix and the content of each."""
    return {
        "picture": (".jpg", lambda scene: encode_image(draw_picture(scene), ".jpg", cv2.IMWRITE_JPEG_QUALITY, 90)),
        "cloud": (f".{cloud_format}", lambda scene: CLOUD_FORMATS[cloud_format](scene.cloud())),
        "clean-cloud": (f".{cloud_format}", lambda scene: CLOUD_FORMATS[cloud_format](scene.cloud(clean=True))),
        "disparity": (".pfm", lambda scene: encode_image(scene.disparity, ".pfm")),
        "depth": (".png", _depth_png),
        "kitti": (".txt", lambda scene: format_labels(scene.candidates, scene.rig.label_from_camera).encode()),
    }


@dataclass(frozen=True)
class Outputs:
    """What to write, and where."""

    folder: Path
    save: Sequence[str] = ("objects", "picture")
    cloud_format: str = "ply"
    view: bool = False  # also show the scenes in the Rerun viewer

    def __post_init__(self) -> None:
        names = [*_STREAMS, *_frame_files(self.cloud_format)]
        if strange := [name for name in self.save if name not in names]:
            raise InputError(f"{strange[0]!r} is not an output. Choose from {', '.join(names)}")
        if self.cloud_format not in CLOUD_FORMATS:
            raise InputError(f"{self.cloud_format!r} is not a cloud format. Choose from {', '.join(CLOUD_FORMATS)}")

    @contextmanager
    def opened(self, incomplete: Callable[[], bool] = lambda: False) -> Iterator[Write]:
        """A function that writes one frame to every output.

        A file for the whole run appears when the block ends without an error. If the run is `incomplete` then, and
        there is an older file, the new one goes beside it, with `.partial` in its name.
        """
        files = {name: output for name, output in _frame_files(self.cloud_format).items() if name in self.save}
        with ExitStack() as stack:
            writers = (
                [stack.enter_context(resolve_name("roadsight.outputs.viewer:rerun_writer")(None))] if self.view else []
            )
            for file_name, writer in (stream for name, stream in _STREAMS.items() if name in self.save):
                file = stack.enter_context(replacing(self.folder / file_name, incomplete))
                writers.append(stack.enter_context(resolve_name(f"roadsight.outputs.{writer}")(file)))

            def write(frame: StereoFrame, scene: Scene) -> None:
                for name, (suffix, content) in files.items():
                    write_bytes(self.folder / name / f"{frame.name}{suffix}", content(scene))
                for writer in writers:
                    writer(frame, scene)

            yield write
