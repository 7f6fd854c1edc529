"""Which topics of a bag are the stereo pair."""

import os
import re
from collections.abc import Mapping, Sequence

from roadsight.errors import InputError

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_SIDES = (("left", "right"), ("cam0", "cam1"), ("infra1", "infra2"), ("fisheye1", "fisheye2"))
# What may differ between topics that show the same camera.
_VARIANTS = re.compile(r"/(image\w*|compressed|color|gray|rect|raw)(?=/|$)|(?<=left)_(raw|gray)")


def is_rectified(topic: str) -> bool:
    return bool(re.search(r"(?<![a-z])rect", topic))


def choose_images(topics: Mapping[str, str], chosen: Sequence[str]) -> tuple[str, str]:
    """The left and right image topics. Rectified beats raw, colour beats grey, and plain beats compressed."""
    images = sorted(topic for topic, kind in topics.items() if kind in _IMAGES)
    if chosen:
        if len(set(chosen)) != 2 or not set(chosen) <= set(images):
            raise InputError(
                f"--topics takes LEFT,RIGHT from the image topics: {', '.join(images) or 'there are none'}"
            )
        return chosen[0], chosen[1]
    pairs = [(topic, topic.replace(*sides)) for topic in images for sides in _SIDES if sides[0] in topic]
    pairs = [pair for pair in pairs if pair[1] in images and "depth" not in pair[0].lower()]
    if not pairs:
        raise InputError(
            f"no stereo pair is plain from the image topics ({', '.join(images) or 'none'}). Pass --topics LEFT,RIGHT"
        )
    if len({_VARIANTS.sub("", left) for left, _ in pairs}) > 1:
        raise InputError(f"there are several stereo pairs. Choose with --topics: {' or '.join(map(','.join, pairs))}")
    return max(pairs, key=lambda pair: (is_rectified(pair[0]), "color" in pair[0], topics[pair[0]] == _IMAGES[0]))


def info_topic(topics: Mapping[str, str], image: str) -> str:
    """The CameraInfo that shares the most of an image topic's namespace."""
    infos = [topic for topic, kind in topics.items() if kind == "sensor_msgs/msg/CameraInfo"]
    if not infos:
        raise InputError("the bag has no CameraInfo. Give a calibration with --calib")
    return max(infos, key=lambda info: (len(os.path.commonprefix([info.split("/"), image.split("/")])), -len(info)))
