"""Images as users have them, brought to 8-bit RGB or grey."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roadsight.errors import InputError, about
from roadsight.files import read_bytes

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")
MOST_PIXELS = 40_000_000
LEAST_SIDE_PX = 32
_LARGEST_BYTES = 400 << 20

ImageLike = np.ndarray | str | Path


def read_image(path: Path) -> np.ndarray:
    content = read_bytes(path, _LARGEST_BYTES)
    with about(path):
        return decode_image(content)


def decode_image(content: bytes) -> np.ndarray:
    """A file's pixels at their own bit depth: grey (H, W) or RGB (H, W, 3). EXIF rotation is not applied."""
    encoded_size(content)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    if (image := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        raise InputError("the image is broken or cut short")
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, without decoding the pixels."""
    with about(path):
        return _checked_size(path)


def encoded_size(content: bytes) -> tuple[int, int]:
    return _checked_size(io.BytesIO(content))


def _checked_size(file: Path | io.BytesIO) -> tuple[int, int]:
    """Pillow reads the size from the header, so that a huge image is refused before it is decoded."""
    try:
        with Image.open(file, formats=_FORMATS) as header:
            check_size(*header.size)
            header.verify()
            return header.size
    except Image.DecompressionBombError:
        raise InputError(f"the image is over the limit of {MOST_PIXELS // 10**6} megapixels. Scale it down") from None
    except OSError, SyntaxError:
        raise InputError("the image is broken, cut short, or not an image") from None


def encode_image(image: np.ndarray, suffix: str, *settings: int) -> bytes:
    """A grey or RGB image as the content of a file."""
    return cv2.imencode(suffix, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)[
        1
    ].tobytes()


def as_image(image: ImageLike) -> np.ndarray:
    """An array or a file as a contiguous uint8 image, grey or RGB."""
    return _eight_bit(_channels(read_image(Path(image)) if isinstance(image, str | Path) else np.asarray(image)))


def as_pair(left: ImageLike, right: ImageLike) -> tuple[np.ndarray, np.ndarray]:
    """Two images of one size."""
    first, second = as_image(left), as_image(right)
    if first.shape[:2] != second.shape[:2]:
        sizes = [f"{view.shape[1]}×{view.shape[0]}" for view in (first, second)]
        raise InputError(f"the views differ in size: the left is {sizes[0]} and the right {sizes[1]}")
    return first, second


def halves(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two views of a side-by-side image."""
    width = image.shape[1] // 2
    return np.ascontiguousarray(image[:, :width]), np.ascontiguousarray(image[:, width : 2 * width])


def grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resized without aliasing. Halving first is many times quicker than averaging over uneven areas."""
    while image.shape[1] >= 1.7 * size[0] or image.shape[0] >= 1.7 * size[1]:
        half = (max(size[0], image.shape[1] // 2), max(size[1], image.shape[0] // 2))
        exact = half == (image.shape[1] / 2, image.shape[0] / 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_AREA if exact else cv2.INTER_LINEAR)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"the image is {width}×{height}, over the limit of {MOST_PIXELS // 10**6} megapixels. Scale it down"
        )
    if min(width, height) < LEAST_SIDE_PX:
        raise InputError(f"the image is {width}×{height}, and each side must be at least {LEAST_SIDE_PX} px")


def _channels(image: np.ndarray) -> np.ndarray:
    if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] not in (1, 3, 4)):
        raise InputError(f"an image must be height × width, with 1, 3 or 4 channels last, not of shape {image.shape}")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image must be uint8 or uint16, not {image.dtype}")
    check_size(image.shape[1], image.shape[0])
    return image if image.ndim == 2 else image[..., 0] if image.shape[2] == 1 else image[..., :3]


def _eight_bit(image: np.ndarray) -> np.ndarray:
    """A 16-bit image may hold 10, 12 or 14 bits, so it is scaled by the bits that it uses."""
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    bits = max(8, int(image.max()).bit_length())
    return np.ascontiguousarray(image >> (bits + bits % 2 - 8), np.uint8)
