"""An MCAP file of ROS 2 messages: a Detection3DArray and a PointCloud2 a frame, with the source's stamps and frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, BinaryIO

import numpy as np
from mcap.writer import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from roadsight.outputs import Write
from roadsight.outputs.clouds import packed_points
from roadsight.perception.scene import Scene
from roadsight.sources.frame import NS, StereoFrame

_VISION_MSGS = {
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\n"
    "vision_msgs/BoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nvision_msgs/Detection3D[] detections",
}
_TOPICS = {"/roadsight/objects": "vision_msgs/msg/Detection3DArray", "/roadsight/cloud": "sensor_msgs/msg/PointCloud2"}
_FLOAT32 = 7


@contextmanager
def mcap_writer(file: BinaryIO) -> Iterator[Write]:
    writer, channels, numbers = Writer(file), [], count()
    writer.start(profile="ros2", library="roadsight")
    for topic, kind in _TOPICS.items():
        schema = writer.register_schema(kind, "ros2msg", _store().generate_msgdef(kind, ros_version=2)[0].encode())
        channels.append(writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""}))

    def write(frame: StereoFrame, scene: Scene) -> None:
        number = next(numbers)
        stamp = number * NS // 10 if frame.time_ns is None else frame.time_ns
        header = _new("std_msgs/Header", _new("builtin_interfaces/Time", *divmod(stamp, NS)), frame.frame_id)
        for channel, kind, message in zip(
            channels, _TOPICS.values(), (_objects(header, scene), _cloud(header, scene)), strict=True
        ):
            writer.add_message(channel, stamp, bytes(_store().serialize_cdr(message, kind)), stamp, number)

    yield write
    writer.finish()


@cache
def _store() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in _VISION_MSGS.items():
        store.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
    return store


def _new(kind: str, *fields: Any) -> Any:
    return _store().types[kind.replace("/", "/msg/")](*fields)


def _objects(header: Any, scene: Scene) -> Any:
    detections, boxes = [], scene.objects
    ids = scene.tracks.id.tolist() if scene.tracks else [""] * len(boxes)
    for box, quaternion, track in zip(boxes, boxes.quaternions(scene.camera_from_boxes), ids, strict=True):
        pose = _new(
            "geometry_msgs/Pose",
            _new("geometry_msgs/Point", *box.center),
            _new("geometry_msgs/Quaternion", *quaternion),
        )
        hypothesis = _new("vision_msgs/ObjectHypothesis", box.label, box.score)
        result = _new(
            "vision_msgs/ObjectHypothesisWithPose",
            hypothesis,
            _new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        )
        bounds = _new("vision_msgs/BoundingBox3D", pose, _new("geometry_msgs/Vector3", *box.size))
        detections.append(_new("vision_msgs/Detection3D", header, [result], bounds, str(track)))
    return _new("vision_msgs/Detection3DArray", header, detections)


def _cloud(header: Any, scene: Scene) -> Any:
    content = np.frombuffer(packed_points(scene.cloud()), np.uint8)
    fields = [_new("sensor_msgs/PointField", name, 4 * i, _FLOAT32, 1) for i, name in enumerate(("x", "y", "z", "rgb"))]
    return _new(
        "sensor_msgs/PointCloud2", header, 1, len(content) // 16, fields, False, 16, len(content), content, True
    )
