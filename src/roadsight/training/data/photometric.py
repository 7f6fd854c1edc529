"""What other cameras, other light and things in the way do to an image."""

import cv2
import numpy as np

_LEVELS = np.arange(256) / 255


def exposed(image: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """A uint8 image under another gain, gamma, black level and, if it has colour, white balance."""
    channels = image.shape[2] if image.ndim == 3 else 1
    gain = np.exp(strength * (rng.normal(-0.06, 0.22) + rng.normal(0, 0.05, channels)))
    curve = _LEVELS[:, None] ** np.exp(strength * rng.normal(0, 0.2)) * gain + strength * rng.normal(0, 0.03)
    return cv2.LUT(image, np.clip(255 * curve + 0.5, 0, 255).astype(np.uint8)[None])


def degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uint8 image that is now and then blurred, smeared by motion, or noisy."""
    if rng.random() < 0.12:
        image = cv2.blur(image, (2 * int(rng.integers(1, 5)) + 1, 2 * int(rng.integers(2)) + 1))
    if rng.random() < 0.15:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.3, 1.2), sigmaY=rng.uniform(0.3, 0.8))
    if rng.random() < 0.25:
        noise = rng.standard_normal(image.shape, np.float32) * (
            rng.uniform(1, 6) if rng.random() < 0.85 else rng.uniform(6, 14)
        )
        image = np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)
    return image


def cover(image: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> None:
    """Copy a rectangle of this height and width from anywhere in an image to anywhere else in it."""
    height, width = shape
    (v, u), (from_v, from_u) = rng.integers(0, np.subtract(image.shape[:2], shape), (2, 2))
    image[v : v + height, u : u + width] = image[from_v : from_v + height, from_u : from_u + width]


def recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey a third of the time, as many stereo cameras are; otherwise more or less saturated, or in other hues."""
    if rng.random() < 0.3:  # the same few people and vehicles fill many frames, and their colours must not name them
        image = np.ascontiguousarray(image[..., rng.permutation(3)])
    saturation = 0.0 if rng.random() < 0.33 else rng.uniform(0.6, 1.3)
    return cv2.transform(image, saturation * np.eye(3) + (1 - saturation) * rng.dirichlet((6, 10, 3)))


def dressed(person: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RGBA cut-out of somebody with other tones above the waist and below it."""
    level, tones = np.linspace(0, 1, len(person))[:, None, None], person / np.float32(255)
    for start, end in ((0.2, waist := rng.uniform(0.42, 0.56)), (waist, 0.86)):
        share = np.clip(40 * np.minimum(level - start, end - level) + 0.5, 0, 1).astype(np.float32)
        gamma = np.exp(rng.normal(0, 0.5) + rng.normal(0, rng.uniform(0, 0.3), 3)).astype(np.float32)
        tones[..., :3] += share * ((tones[..., :3] + np.float32(0.004)) ** gamma - tones[..., :3])
    return cv2.convertScaleAbs(tones, alpha=255)
