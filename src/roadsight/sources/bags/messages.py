"""ROS messages as Roadsight's own types."""

from typing import Any

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.rig.formats.parts import camera_of, lens_of
from roadsight.rig.formats.ros import CameraInfo
from roadsight.sources.frame import NS
from roadsight.sources.images import as_image, decode_image

# For each encoding: its channels, and how it becomes grey or RGB. OpenCV names a Bayer pattern by its second row.
_ENCODINGS = {
    **dict.fromkeys(("mono8", "mono16", "8uc1", "16uc1"), (1, None)),
    **dict.fromkeys(("rgb8", "rgb16"), (3, None)),
    **dict.fromkeys(("bgr8", "bgr16", "8uc3"), (3, cv2.COLOR_BGR2RGB)),
    **dict.fromkeys(("rgba8", "rgba16"), (4, None)),
    **dict.fromkeys(("bgra8", "bgra16"), (4, cv2.COLOR_BGRA2RGB)),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    **dict.fromkeys(("bayer_rggb8", "bayer_rggb16"), (1, cv2.COLOR_BayerBG2RGB)),
    **dict.fromkeys(("bayer_bggr8", "bayer_bggr16"), (1, cv2.COLOR_BayerRG2RGB)),
    **dict.fromkeys(("bayer_gbrg8", "bayer_gbrg16"), (1, cv2.COLOR_BayerGR2RGB)),
    **dict.fromkeys(("bayer_grbg8", "bayer_grbg16"), (1, cv2.COLOR_BayerGB2RGB)),
}


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * NS + message.header.stamp.nanosec


def image_of(message: Any) -> np.ndarray:
    """An Image or a CompressedImage as uint8 grey or RGB."""
    if hasattr(message, "format"):
        image, encoding = decode_image(message.data.tobytes()), message.format.split(";")[0].strip().lower()
        mosaic = encoding.startswith("bayer") and encoding in _ENCODINGS and image.ndim == 2
        return as_image(cv2.cvtColor(image, _ENCODINGS[encoding][1]) if mosaic else image)
    if (encoding := message.encoding.lower()) not in _ENCODINGS:
        raise InputError(f"the image encoding {message.encoding!r} is not supported")
    (channels, conversion), depth = _ENCODINGS[encoding], 2 if "16" in encoding else 1
    if len(message.data) != message.height * message.step or message.step < message.width * channels * depth:
        raise InputError("an image holds fewer pixels than its size says")
    rows = message.data.reshape(message.height, message.step)[:, : message.width * channels * depth]
    pixels = rows.view(f"{'>' if message.is_bigendian else '<'}u{depth}").astype(f"u{depth}")
    pixels = pixels.reshape(message.height, message.width, channels)
    return as_image(pixels if conversion is None else cv2.cvtColor(pixels, conversion))


def camera_info(message: Any) -> CameraInfo:
    """ROS 1 has its matrices in capitals."""
    if message.roi.x_offset or message.roi.y_offset:
        raise InputError("the CameraInfo is for a region of the sensor. Give a calibration with --calib")
    k, d, r, p = (np.array(getattr(message, name if hasattr(message, name) else name.upper())) for name in "kdrp")
    lens = lens_of(message.distortion_model, camera_of(k.reshape(3, 3)), d)
    return CameraInfo(
        lens, r.reshape(3, 3), p.reshape(3, 4), (message.width, message.height) if message.width else None
    )
