"""From one upload to what the map needs of it, in the camera's frame. Uploads do not depend on each other here."""

from dataclasses import dataclass, fields
from functools import lru_cache

import cv2
import numpy as np

from roadsight.edge.files import Files, frame_name, upload_name
from roadsight.edge.geo import gps_pose
from roadsight.edge.messages import Meta, Upload
from roadsight.errors import InputError
from roadsight.geometry.boxes import UNKNOWN
from roadsight.perception.covers import covered, softened
from roadsight.perception.pipeline import Pipeline
from roadsight.perception.scene import Scene
from roadsight.sources.images import as_pair, decode_image, grey, rgb

_MOST_PIXELS = 4_200_000
_CLOUD_PIXELS = 125_000  # more would only fall into the same voxels
_NOISE_PX = 0.2
_MOST_ERROR_M, FARTHEST_M = 0.4, 40.0
_LEAST_POINTS = 200
_FEATURES = 900
_HAZARD_SCORE = 0.5


@dataclass(frozen=True)
class Models:
    """The server's own."""

    stereo: str = "builtin"
    segmenter: str | None = None
    model: str = "builtin"
    device: str = "auto"


@lru_cache(maxsize=1)
def pipeline_of(models: Models) -> Pipeline:
    return Pipeline(
        stereo=models.stereo,
        segmenter=models.segmenter,
        model=models.model,
        device=models.device,
        most_pixels=_MOST_PIXELS,
    )


@dataclass(frozen=True, eq=False)
class Frame:
    points: np.ndarray  # (N, 3) float32, without what moves
    colors: np.ndarray
    error: np.ndarray  # stereo's error at a depth z is this times z²
    free: np.ndarray  # a small depth map, up to which space was seen to be empty; 0 where nothing was seen
    camera: np.ndarray  # fx, fy, cx and cy of that map
    corners: np.ndarray  # (M, 3) features, with their pixels (M, 2) as slopes and their descriptors
    slopes: np.ndarray
    descriptors: np.ndarray
    hazards: np.ndarray  # rows of centre, size and score
    gps: np.ndarray  # the pose that GPS gives
    height: np.ndarray  # of the camera above the road

    @classmethod
    def read(cls, files: Files, upload: str) -> Frame:
        return cls(**files.read_arrays(frame_name(upload)))


def reconstruct(store: str, models: Models, upload: str) -> str | None:
    """Write the upload's frame, or return why there can be none."""
    files = Files(store)
    try:
        content = Upload.unpacked(files.read(upload_name(upload)))
        meta, rig = content.checked()
        left, right = as_pair(decode_image(content.left), decode_image(content.right))
        scene = pipeline_of(models)(softened(left, meta.blanked_left), softened(right, meta.blanked_right), rig)
        if scene.status == "blind":
            raise InputError("the cameras show nothing usable")
        frame = _frame(scene, meta)
    except FileNotFoundError:
        return "its file is missing"
    except OSError:
        raise  # the store's trouble, and not the frame's
    except Exception as error:  # whatever is wrong with one frame, the queue goes on
        return str(error) or type(error).__name__
    files.write_arrays(frame_name(upload), {field.name: getattr(frame, field.name) for field in fields(frame)})
    return None


def _frame(scene: Scene, meta: Meta) -> Frame:
    error = _NOISE_PX / (scene.rig.camera.fx * scene.rig.baseline_m)
    height, width = scene.disparity.shape
    step = max(1, round((width * height / _CLOUD_PIXELS) ** 0.5))
    small = scene.at_size((width // step, height // step))
    depth, camera = small.depth, small.rig.camera

    # Nothing is known of what either view has covered, nor of what the vehicle saw moving.
    movers = [box.box2d for box in meta.detections if box.label not in scene.still]
    left, right = (
        covered(depth.shape, np.reshape(own, (-1, 4)) / step + (-2, -2, 3, 3))
        for own in (meta.blanked_left, meta.blanked_right)
    )
    v, u = map(np.asarray, np.indices(depth.shape, np.float32))
    hidden = left | (cv2.remap(right.view(np.uint8), u - small.disparity, v, cv2.INTER_NEAREST) > 0)
    solid = small.in_cloud(clean=True) & ~hidden & ~covered(depth.shape, np.reshape(movers, (-1, 4)) / step)
    kept = solid & (depth < min(FARTHEST_M, (_MOST_ERROR_M / error) ** 0.5))
    if kept.sum() < _LEAST_POINTS:
        raise InputError("too little of it is near, still and seen by both cameras")
    points = camera.unproject(u[kept], v[kept], depth[kept]).astype(np.float32)
    nearest = cv2.erode(np.where(small.seen & ~hidden, depth.clip(max=1e4), 0).astype(np.float32), np.ones((3, 3)))[
        ::2, ::2
    ]

    image, usable = grey(small.left), cv2.erode((solid & (depth < 2 * FARTHEST_M)).view(np.uint8), np.ones((2, 2)))
    found, descriptors = cv2.ORB.create(_FEATURES, 1.25, 5, 13, patchSize=21, fastThreshold=9).detectAndCompute(
        image, usable
    )
    pixels = np.array([point.pt for point in found], np.float32).reshape(-1, 2)
    at = tuple(pixels.round().astype(int).clip(0, np.subtract(depth.shape[::-1], 1)).T[::-1])
    rays = camera.unproject(pixels[:, 0], pixels[:, 1])

    things = scene.objects[(scene.objects.label == UNKNOWN) & (scene.objects.score >= _HAZARD_SCORE)]
    spots = (things.box2d.reshape(-1, 2, 2).mean(1) / step).astype(int).clip(0, np.subtract(depth.shape[::-1], 1))
    things = things[~hidden[spots[:, 1], spots[:, 0]] & (error * things.center[:, 2] ** 2 < _MOST_ERROR_M)]
    return Frame(
        points,
        rgb(small.left)[kept],
        np.array(error),
        nearest.astype(np.float16),
        np.array([*camera]) / 2,
        (rays * depth[at].clip(max=1e4)[:, None]).astype(np.float32),
        rays[:, :2].astype(np.float32),
        np.zeros((0, 32), np.uint8) if descriptors is None else descriptors,
        np.column_stack([things.center, things.size, things.score]),
        gps_pose(meta.position, scene.road),
        np.array(scene.road.camera_height if scene.road else 1.5),
    )
