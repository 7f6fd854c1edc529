"""Colours, smooth lines and text for pictures. Images are RGB."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
BACKGROUND: Colour = (17, 20, 26)
PANEL: Colour = (26, 30, 38)
TEXT: Colour = (236, 239, 244)
FAINT: Colour = (135, 143, 156)
CLEAR: Colour = (60, 220, 130)
ALARM: Colour = (255, 72, 96)
_CLASS_COLOURS = {"unknown": ALARM, "pedestrian": (255, 205, 50), "cyclist": (255, 150, 50), "truck": (185, 150, 255)}
_VEHICLE: Colour = (70, 200, 255)
_SHIFT = 4


def colour_of(label: str) -> Colour:
    return _CLASS_COLOURS.get(label, _VEHICLE)


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(points, -3e4, 3e4) * 2**_SHIFT).astype(np.int32)


def lines(image: np.ndarray, paths: np.ndarray, colour: Colour, thickness: int = 1, closed: bool = False) -> None:
    """Draw paths (N, points, 2)."""
    cv2.polylines(image, list(_fixed(paths)), closed, colour, thickness, cv2.LINE_AA, _SHIFT)


def tint(image: np.ndarray, outline: np.ndarray, colour: Colour, opacity: float) -> None:
    """Shade the inside of a convex outline."""
    corner = np.clip(np.floor(outline.min(0)), 0, image.shape[1::-1]).astype(int)
    right, bottom = np.clip(outline.max(0) + 2, 0, image.shape[1::-1]).astype(int)
    if (area := image[corner[1] : bottom, corner[0] : right]).size:
        painted = cv2.fillConvexPoly(area.copy(), _fixed(outline - corner), colour, cv2.LINE_AA, _SHIFT)
        area[:] = cv2.addWeighted(area, 1 - opacity, painted, opacity, 0)


@lru_cache(maxsize=512)
def lettering(words: str, size: int) -> np.ndarray:
    """The coverage of a line of text, from 0 to 1, with a margin around it."""
    font = _font(size)
    mask = Image.new("L", (round(font.getlength(words)) + size // 2 + 2, round(1.4 * size)))
    ImageDraw.Draw(mask).text((size // 4 + 1, mask.height / 2), words, 255, font, anchor="lm")
    return np.asarray(mask)[..., None] / np.float32(255)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def text(
    image: np.ndarray,
    words: str,
    at: tuple[float, float] | np.ndarray,
    size: int = 15,
    colour: Colour = TEXT,
    behind: Colour | None = None,
) -> int:
    """Write with the top left corner `at`, kept inside the image, and return the column where the text ends."""
    cover = lettering(words, size)[: image.shape[0], : image.shape[1]]
    left, top = np.clip(at, 0, np.subtract(image.shape[1::-1], cover.shape[1::-1])).astype(int)
    area = image[top : top + cover.shape[0], left : left + cover.shape[1]]
    area[:] = cover * colour + (1 - cover) * (behind or area)
    return left + cover.shape[1]
