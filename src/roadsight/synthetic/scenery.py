"""What a street is made of, apart from its traffic: road, pavements, houses, trees and street furniture."""

import numpy as np

from roadsight.synthetic.mesh import Material, Mesh, blob, block, lathe

KERB_M = 0.12
_START_M, _END_M = -12.0, 150.0
_WALLS = (
    (0.86, 0.8, 0.66),
    (0.66, 0.38, 0.29),
    (0.85, 0.85, 0.83),
    (0.74, 0.66, 0.56),
    (0.62, 0.68, 0.72),
    (0.84, 0.68, 0.5),
)
_WINDOW = Material(0.1, 0.13, 0.17, 0.6, 0.7, 0.6)
_WHITE = Material(0.88, 0.88, 0.85, 0.14, 0.3)
_STEEL = Material(0.35, 0.37, 0.39, 0.2, 0.3, 0.2)


def scenery(half_width: float, rng: np.random.Generator, rural: bool = False) -> Mesh:
    """A straight street along z, with its kerbs at x = ±`half_width`."""
    grey = rng.uniform(0.3, 0.5)
    asphalt = Material(grey, grey, 1.02 * grey, rng.uniform(0.06, 0.22), rng.uniform(0.8, 3))
    parts = [
        block((-half_width, half_width), (-0.1, 0), (_START_M, 900), asphalt),
        block((-900, 900), (-0.2, -0.01), (_START_M, 900), Material(0.32, 0.39, 0.2, 0.45, 3.0)),
    ]
    parts += [block((-0.06, 0.06), (0, 0.002), (z, z + 3), _WHITE) for z in np.arange(rng.uniform(-6, 0), _END_M, 7.5)]
    for side in (-1, 1):
        kerb, back = side * half_width, side * (half_width + rng.uniform(2, 4))
        if rural:
            parts.append(block((kerb - side * 0.3, kerb - side * 0.18), (0, 0.002), (_START_M, 600), _WHITE))
        else:
            slabs = Material(0.6, 0.58, 0.55, 0.16, 1.0, joints_m=0.4)
            parts.append(
                block((kerb, kerb + side * 0.16), (0, KERB_M + 0.005), (_START_M, _END_M), Material(0.7, 0.69, 0.66))
            )
            parts.append(block((kerb + side * 0.16, back), (0, KERB_M), (_START_M, _END_M), slabs))
        parts += _frontage(side, back, rng, 0.15 if rural else 0.8)
        parts += _furniture(side, kerb + side * 0.9, rng)
    parts += [_tree(rng).stretched(2.2).moved((x, 0, _END_M + rng.uniform(5, 40))) for x in np.arange(-60, 60, 7.0)]
    return Mesh.join(parts)


def _frontage(side: int, line: float, rng: np.random.Generator, built: float) -> list[Mesh]:
    parts, z = [], _START_M
    while z < _END_M:
        length = rng.uniform(9, 17)
        if rng.random() < built:
            house = _house(length, rng, detailed=z < 80).stretched((side, 1, 1))
            parts.append(house.moved((line + side * rng.choice([0, 0, 1.5, 4]), 0, z)))
        else:
            parts += [
                _tree(rng).moved((line + side * rng.uniform(2, 14), 0, z + rng.uniform(0, length))) for _ in range(2)
            ]
            height = rng.uniform(0.8, 1.8)
            if rng.random() < 0.4:
                parts.append(block((line, line + side * 0.7), (0, height), (z, z + length), _leaves(rng)))
            elif rng.random() < 0.5:
                posts = np.arange(z, z + length, rng.uniform(0.3, 2))
                parts += [block((line, line + 0.06), (0, height), (at, at + 0.08), _STEEL) for at in posts]
                parts.append(block((line, line + 0.04), (height - 0.25, height - 0.1), (z, z + length), _STEEL))
        z += length + rng.choice([0, 0, 3])
    return parts


def _house(length: float, rng: np.random.Generator, detailed: bool) -> Mesh:
    """A house whose front is the plane x = 0, and which stands behind it along +x."""
    red, green, blue = _WALLS[rng.integers(len(_WALLS))]
    wall = Material(red, green, blue, rng.uniform(0.02, 0.16), 2.0, joints_m=float(rng.choice([0, 0, 0.14])))
    storeys = rng.integers(2, 5)
    height = 3.0 * storeys + 0.5
    parts = [
        block((0, 10), (0, height), (0, length), wall),
        block((-0.05, 10), (0, 0.6), (-0.03, length + 0.03), Material(0.45, 0.44, 0.42, 0.3)),
        block((-0.4, 10.4), (height, height + 0.3), (-0.3, length + 0.3), Material(0.36, 0.25, 0.22)),
    ]
    window = Mesh.join([
        block((-0.05, 0), (-0.08, 1.58), (-0.63, 0.63), _WHITE),
        block((-0.06, 0), (0, 1.5), (-0.55, -0.03), _WINDOW),
        block((-0.06, 0), (0, 1.5), (0.03, 0.55), _WINDOW),
        block((-0.14, 0), (-0.14, -0.08), (-0.7, 0.7), _WHITE),
    ])  # fmt: skip
    storey = [window.moved((0, 0, z)) for z in np.linspace(1.6, length - 1.6, int(length / 2.7))]
    if detailed:
        storey += [window.moved((x, 0, 0), -np.pi / 2) for x in (2.2, 6.5)]
    return Mesh.join(parts + [Mesh.join(storey).moved((0, -1.15 - 3 * level, 0)) for level in range(storeys)])


def _leaves(rng: np.random.Generator) -> Material:
    return Material(rng.uniform(0.23, 0.33), rng.uniform(0.33, 0.42), 0.16, 0.8, rng.uniform(0.25, 0.6))


def _tree(rng: np.random.Generator) -> Mesh:
    trunk, crown, leaves = rng.uniform(2.6, 3.8), rng.uniform(1.2, 2.2), _leaves(rng)
    parts = [lathe([(0.2, 0), (0.14, 0.8), (0.1, trunk + 1)], Material(0.28, 0.22, 0.16, 0.6, 0.2), 9)]
    for spot in rng.normal(0, 0.42 * crown, (16, 3)).clip(-0.8 * crown, 0.8 * crown):
        clump = blob(rng.uniform(0.25, 0.5, 3) * crown, leaves, 0.3, rng, 6)
        parts.append(clump.moved(spot - (0, trunk + crown, 0)))
    return Mesh.join(parts)


def _furniture(side: int, line: float, rng: np.random.Generator) -> list[Mesh]:
    parts = []
    for z in np.cumsum(rng.uniform(7, 18, 9)):
        kind = rng.random()
        if kind < 0.5:
            thing = _tree(rng)
        elif kind < 0.8:
            arm = block((0, -side * 1.2), (5.9, 6.02), (-0.08, 0.08), _STEEL)
            thing = Mesh.join([lathe([(0.08, 0), (0.045, 6)], _STEEL, 9), arm])
        else:
            sign = block((-0.3, 0.3), (2.1, 2.7), (-0.06, -0.04), Material(0.12, 0.3, 0.7, 0.6, 0.25))
            thing = Mesh.join([lathe([(0.035, 0), (0.035, 2.7)], _STEEL, 6), sign])
        parts.append(thing.moved((line, 0, z)))
    return parts
