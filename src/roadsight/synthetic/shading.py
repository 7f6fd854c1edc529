"""The colour of what each pixel sees: texture, sun, shadow, sky and reflections."""

import numpy as np
from numba import njit

_LATTICE = np.random.default_rng(0).uniform(-1, 1, (32, 32, 32)).astype(np.float32)
_HAZE_M = 900.0

Vector = tuple[float, float, float]


@njit(cache=True, inline="always")
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, inline="always")
def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@njit(cache=True, inline="always")
def _scaled(a: Vector, times: float) -> Vector:
    return times * a[0], times * a[1], times * a[2]


@njit(cache=True, inline="always")
def _vector(a: np.ndarray) -> Vector:
    return a[0], a[1], a[2]


@njit(cache=True, fastmath=True)
def _noise(x: float, y: float, z: float) -> float:
    i, j, k = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
    x, y, z = x - i, y - j, z - k
    x, y, z = x * x * (3 - 2 * x), y * y * (3 - 2 * y), z * z * (3 - 2 * z)
    total = 0.0
    for corner in range(4):
        a, b = corner & 1, corner >> 1
        line = _LATTICE[(i + a) & 31, (j + b) & 31]
        total += (x if a else 1 - x) * (y if b else 1 - y) * (line[k & 31] * (1 - z) + line[(k + 1) & 31] * z)
    return total


@njit(cache=True, fastmath=True)
def _mottle(point: Vector, grain: float, pixel_m: float) -> float:
    """Octaves of noise, down to those that a pixel can still resolve."""
    x, y, z = _scaled(point, 1 / grain)
    total, strength = 0.0, 0.6
    for _ in range(8):
        if grain < pixel_m:
            break
        total += strength * min(1.0, grain / pixel_m - 1) * _noise(x, y, z)
        x, y, z = 1.84 * x + 1.38 * z + 5.3, 2.3 * y + 1.7, 1.84 * z - 1.38 * x + 9.1
        grain, strength = grain / 2.3, 0.92 * strength
    return total


@njit(cache=True, fastmath=True)
def _joints(point: Vector, normal: Vector, course: float, pixel_m: float) -> float:
    """How much of a pixel falls on the joints between bricks or slabs."""
    along = (point[2] if abs(normal[0]) > 0.7 else point[0]) / (2 * course)
    up = (point[2] if abs(normal[1]) > 0.7 else point[1]) / course
    along += 0.5 * np.floor(up)
    gap = course * min(2 * abs(along - np.rint(along)), abs(up - np.rint(up)))
    blur = 0.008 + pixel_m
    return max(0.0, 1 - gap / blur) * 0.012 / blur if blur < course / 2 else 0.0


@njit(cache=True, fastmath=True)
def _sky(ray: Vector, cloud: float) -> Vector:
    up = max(-ray[1], 0.0)
    blue = min(1.0, 0.25 + 2.2 * up)
    white = cloud + _mottle((ray[0] / (up + 0.22), 0.0, ray[2] / (up + 0.22)), 0.9, 0.05) * 0.7
    blue *= 1 - min(max(white, 0.0), 1.0)
    return 0.93 - 0.6 * blue, 0.95 - 0.39 * blue, 0.97 - 0.06 * blue


@njit(cache=True, fastmath=True)
def _mirrored(ray: Vector, cloud: float) -> Vector:
    """A made-up surrounding for glossy things: sky over a ragged skyline."""
    ragged = _mottle(ray, 0.35, 0.06)
    open_sky = min(max((-ray[1] - 0.22 - 0.3 * ragged) * 14, 0.0), 1.0)
    street = (0.26 + 0.16 * ragged) * (1 - open_sky)
    return _plus((street, street, street), _sky(ray, cloud), open_sky)


@njit(cache=True, fastmath=True)
def _sunlit(point: Vector, sun_from_world: np.ndarray, shadows: np.ndarray) -> float:
    """The share of sun that reaches a point, read bilinearly from the sun's depth map."""
    depth = _dot(_vector(sun_from_world[2]), point) + sun_from_world[2, 3]
    u = (_dot(_vector(sun_from_world[0]), point) + sun_from_world[0, 3]) / depth
    v = (_dot(_vector(sun_from_world[1]), point) + sun_from_world[1, 3]) / depth
    if not (0 <= u < shadows.shape[1] - 1 and 0 <= v < shadows.shape[0] - 1):
        return 1.0
    i, j, lit = int(u), int(v), 0.0
    for corner in range(4):
        a, b = corner & 1, corner >> 1
        if shadows[j + b, i + a] > depth - 0.03:
            lit += (u - i if a else 1 - u + i) * (v - j if b else 1 - v + j)
    return lit


@njit(cache=True, fastmath=True)
def _normal_at(point: Vector, corners: np.ndarray, normals: np.ndarray) -> Vector:
    origin = _vector(corners[0])
    a, b, p = _plus(_vector(corners[1]), origin, -1), _plus(_vector(corners[2]), origin, -1), _plus(point, origin, -1)
    area = max(_dot(a, a) * _dot(b, b) - _dot(a, b) ** 2, 1e-20)
    s = (_dot(b, b) * _dot(p, a) - _dot(a, b) * _dot(p, b)) / area
    t = (_dot(a, a) * _dot(p, b) - _dot(a, b) * _dot(p, a)) / area
    normal = _plus(_plus(_scaled(_vector(normals[0]), 1 - s - t), _vector(normals[1]), s), _vector(normals[2]), t)
    return _scaled(normal, 1 / np.sqrt(_dot(normal, normal) + 1e-30))


@njit(cache=True, nogil=True, fastmath=True)
def shade(
    faces: np.ndarray,
    depth: np.ndarray,
    world_from_pixel: np.ndarray,
    mesh: tuple[np.ndarray, np.ndarray, np.ndarray],
    light: tuple[Vector, float, float, float],
    sun_from_world: np.ndarray,
    shadows: np.ndarray,
) -> np.ndarray:
    """Premultiplied RGBA at half the size of `faces`. A pixel that shows one face is shaded once, not four times.

    `world_from_pixel` (3, 4) takes (u, v, 1) to a ray, and its last column is the camera's position.
    """
    corners, normals, materials = mesh
    to_sun, sun, ambient, cloud = light
    image = np.zeros((faces.shape[0] // 2, faces.shape[1] // 2, 4), np.float32)
    eye, across = _vector(world_from_pixel[:, 3]), _vector(world_from_pixel[:, 0])
    pixel_angle = 2 * np.sqrt(_dot(across, across))
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            v0, u0 = 2 * row, 2 * column
            whole = faces[v0, u0] == faces[v0, u0 + 1] == faces[v0 + 1, u0] == faces[v0 + 1, u0 + 1]
            share, middle = (1.0, 0.5) if whole else (0.25, 0.0)
            for sample in range(1 if whole else 4):
                v, u = v0 + (sample >> 1), u0 + (sample & 1)
                ray = _plus(_vector(world_from_pixel[:, 2]), _vector(world_from_pixel[:, 1]), v + middle)
                ray = _plus(ray, across, u + middle)
                length = np.sqrt(_dot(ray, ray))
                ray, face, alpha = _scaled(ray, 1 / length), faces[v, u], 0.0
                if face < 0:
                    colour = _sky(ray, cloud) if cloud > -2 else (0.0, 0.0, 0.0)
                else:
                    distance = length * (2 / (1 / depth[v, u] + 1 / depth[v + 1, u + 1]) if whole else depth[v, u])
                    point, material = _plus(eye, ray, distance), materials[face]
                    normal = _normal_at(point, corners[face], normals[face])
                    facing = -_dot(normal, ray)
                    normal, facing = _scaled(normal, 1.0 if facing > 0 else -1.0), abs(facing)
                    lit = _sunlit(_plus(point, normal, 0.05), sun_from_world, shadows)
                    pixel_m = distance * pixel_angle / max(facing, 0.05) ** 0.3
                    tone = max(0.1, 1 + material[3] * _mottle(point, material[4], pixel_m))
                    if material[6] > 0:
                        tone *= 1 - 0.5 * _joints(point, normal, material[6], pixel_m)
                    direct, scattered = sun * lit * max(0.0, _dot(normal, to_sun)), ambient * (0.9 - 0.2 * normal[1])
                    colour = (
                        material[0] * tone * (0.94 * scattered + 1.06 * direct),
                        material[1] * tone * (scattered + direct),
                        material[2] * tone * (1.1 * scattered + 0.88 * direct),
                    )
                    if material[5] > 0:
                        mirror, bounce = material[5] * (0.35 + 0.65 * (1 - facing) ** 3), _plus(ray, normal, 2 * facing)
                        colour = _plus(_scaled(colour, 1 - mirror), _mirrored(bounce, cloud), mirror)
                        colour = _plus(colour, (1.0, 1.0, 1.0), material[5] * lit * max(0, _dot(bounce, to_sun)) ** 60)
                    haze = min(0.6, distance / _HAZE_M)
                    colour = _scaled(_plus(_scaled(colour, 1 - haze), (0.82, 0.87, 0.93), haze), material[7])
                    alpha = max(material[7], (1 - lit) * sun / (sun + ambient))
                for channel in range(3):
                    image[row, column, channel] += share * colour[channel]
                image[row, column, 3] += share * alpha
    return image
