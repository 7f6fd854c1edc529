"""Procedural vehicles, heading along +x."""

import numpy as np

from roadsight.synthetic.mesh import Material, Mesh, blob, block, lathe, sheet, tilt

PAINTS = (
    (0.82, 0.83, 0.84), (0.56, 0.58, 0.6), (0.3, 0.32, 0.35), (0.07, 0.07, 0.08), (0.08, 0.14, 0.32),
    (0.62, 0.09, 0.08), (0.16, 0.33, 0.58), (0.12, 0.25, 0.2), (0.62, 0.58, 0.48),
)  # fmt: skip
_GLASS = Material(0.05, 0.07, 0.08, 0.6, 0.5, 0.75)
_TRIM = Material(0.055, 0.055, 0.06, 0.3, 0.2)
_METAL = Material(0.6, 0.61, 0.63, 0.5, 0.08, 0.3)

# Where, as shares of the length from the tail: the rear window starts and ends, then the windscreen's top and foot.
_STYLES = {
    "saloon": (0.13, 0.29, 0.57, 0.74),
    "hatchback": (0.025, 0.15, 0.56, 0.75),
    "estate": (0.02, 0.1, 0.58, 0.74),
    "van": (0.008, 0.03, 0.73, 0.87),
}


def vehicle(label: str, rng: np.random.Generator, colour: tuple[float, ...] | None = None) -> Mesh:
    """A "car", "van", "truck", "bus", "articulated", "motorcycle" or "towing" car, standing on the origin."""
    red, green, blue = colour or PAINTS[rng.integers(len(PAINTS))]
    paint = Material(red, green, blue, rng.uniform(0.02, 0.1), 0.6, rng.uniform(0.25, 0.6))
    builders = {"truck": _truck, "bus": _bus, "articulated": _articulated, "motorcycle": _motorcycle, "towing": _towing}
    if label in builders:
        return builders[label](paint, rng).grounded()
    if label == "van":
        return _car("van", rng.normal((5.0, 1.88, 2.1), (0.3, 0.05, 0.15)), paint, rng).grounded()
    style = ("saloon", "hatchback", "hatchback", "estate")[rng.integers(4)]
    length = rng.normal(3.7 if style == "hatchback" else 4.25, 0.25)
    return _car(
        style, np.array([length, rng.normal(1.3 + 0.085 * length, 0.05), rng.normal(1.49, 0.08)]), paint, rng
    ).grounded()


def _car(style: str, size: np.ndarray, paint: Material, rng: np.random.Generator) -> Mesh:
    length, width, height = size
    tail, roof_start, roof_end, screen = np.array(_STYLES[style]) + rng.uniform(-0.004, 0.015, 4) * (0.3, 1, 1, 1)
    pillar, belt_height = (roof_start + roof_end) / 2 + 0.03, min(0.63 * height, 1.15)
    marks = [0, 0.004, 0.985, 0.996, 1, tail, roof_start, roof_start + 0.035, roof_end, screen, pillar, pillar + 0.02]
    along = np.unique(np.concatenate([marks, np.linspace(0.04, 0.96, 17)]))
    belt = belt_height * np.interp(
        along, [0, 0.004, 0.04, screen, 0.94, 0.985, 1], [0.72, 0.93, 1.03, 0.98, 0.85, 0.74, 0.6]
    )
    cabin = np.interp(along, [tail, roof_start, roof_end, screen], [0, 1, 1, 0])
    arch = 0.04 * np.sin(np.pi * np.clip((along - roof_start) / (roof_end - roof_start), 0, 1))
    top = belt + 0.05 + (height - 0.09 - belt) * cabin + arch
    half = (
        width
        / 2
        * np.interp(along, [0, 0.004, 0.04, 0.15, 0.82, 0.94, 0.985, 1], [0.8, 0.87, 0.95, 1, 1, 0.93, 0.8, 0.68])
    )
    floor, roof = np.full_like(along, 0.2), half * (0.9 - 0.17 * cabin * (0.5 if style == "van" else 1))
    side = [
        (0 * half, floor),
        (0.92 * half, floor),
        (0.98 * half, floor + 0.09),
        (half, 0.68 * belt),
        (0.98 * half, 0.9 * belt),
        (0.94 * half, belt),
        (roof, np.maximum(top - 0.08, belt + 0.01)),
        (0.9 * roof, top - 0.025),
        (0.5 * roof, top - 0.005),
    ]
    ring = [*side, *((-z, up) for z, up in reversed(side))]
    points = np.stack([np.column_stack([along * length, -up, z]) for z, up in ring], axis=1)

    middle = (along[1:] + along[:-1]) / 2
    materials = np.tile(paint, (len(middle), len(ring) - 1, 1))
    windows = (middle > (0.58 if style == "van" else roof_start + 0.035)) & (middle < screen - 0.02)
    materials[np.ix_(windows & ((middle < pillar) | (middle > pillar + 0.02)), [5, 11])] = _GLASS
    materials[((middle > tail) & (middle < roof_start)) | ((middle > roof_end) & (middle < screen)), 7:10] = _GLASS
    materials[:, [0, 1, 15, 16]] = _TRIM
    parts = [sheet(points, materials)]
    parts += [sheet(np.stack([points[end, :9], points[end, :8:-1]]), paint, smooth=False) for end in (0, -1)]
    parts += _fittings(length, width, belt_height, screen * length, paint)
    return Mesh.join(parts + _wheels((0.18 * length, 0.81 * length), width, rng.uniform(0.29, 0.34)))


def _fittings(length: float, width: float, belt: float, screen: float, paint: Material) -> list[Mesh]:
    """Lamps, plates, the grille, mirrors, door seams, and the dark under the floor."""
    plate, lamp = Material(0.9, 0.9, 0.86, 1.0, 0.06), Material(0.85, 0.87, 0.9, 0.7, 0.08, 0.6)
    parts = [
        block((-0.015, 0.05), (0.55 * belt, 0.55 * belt + 0.11), (-0.26, 0.26), plate),
        block((length - 0.05, length + 0.015), (0.34, 0.45), (-0.26, 0.26), plate),
        block((length - 0.2, length + 0.002), (0.57 * belt, 0.72 * belt), (-0.2 * width, 0.2 * width), _TRIM),
        block((length - 0.1, length + 0.006), (0.2, 0.33), (-0.3 * width, 0.3 * width), _TRIM),
        block((-0.01, 0.1), (0.2, 0.36), (-0.4 * width, 0.4 * width), _TRIM),
        block((0.12, length - 0.2), (0.004, 0.008), (-0.46 * width, 0.46 * width), _TRIM),
    ]
    for edge in (-width / 2, width / 2):
        parts += [
            block(
                (0.0, 0.2),
                (0.76 * belt, 0.93 * belt),
                (0.52 * edge, 0.92 * edge),
                Material(0.6, 0.04, 0.04, 0.5, 0.1, 0.3),
            ),
            block((length - 0.3, length - 0.025), (0.62 * belt, 0.76 * belt), (0.45 * edge, 0.8 * edge), lamp),
            block((screen - 0.36, screen - 0.28), (belt, belt + 0.11), (0.9 * edge, 1.03 * edge), paint),
        ]
        parts += [
            block((x, x + 0.014), (0.3, 0.9 * belt), (0.9 * edge, edge), _TRIM) for x in (screen - 0.2, screen - 1.25)
        ]
    return parts


def _wheels(axles: tuple[float, ...], width: float, radius: float) -> list[Mesh]:
    arch = lathe([(1.17 * radius, -0.2), (1.17 * radius, 0.0)], Material(0.02, 0.02, 0.02))
    tyre = lathe([(radius, -0.2), (radius, 0.0), (0.9 * radius, 0.012)], _TRIM)
    rim = lathe([(0.64 * radius, 0.0), (0.62 * radius, 0.018), (0.2 * radius, 0.022)], _METAL)
    wheels = []
    for side in (-1, 1):
        wheel = Mesh.join([arch.moved((0, 0, 0.17 * side * radius)), tyre, rim]).rotated(tilt(side * np.pi / 2))
        wheels += [wheel.moved((x, -radius, side * width / 2)) for x in axles]
    return wheels


def _truck(paint: Material, rng: np.random.Generator) -> Mesh:
    length, half, height = rng.uniform(6.5, 10), rng.uniform(1.15, 1.27), rng.uniform(2.9, 3.7)
    grey = rng.uniform(0.5, 0.9)
    parts = [
        block((0, length - 2), (1.05, height), (-half, half), Material(grey, grey, grey, 0.12, 1.5, joints_m=1.2)),
        block((0.1, length - 1), (0.5, 1.05), (-0.9 * half, 0.9 * half), _TRIM),
        block((length - 1.85, length), (0.5, 2.6), (-0.95 * half, 0.95 * half), paint),
        block((length - 1.0, length + 0.01), (1.6, 2.35), (-0.96 * half, 0.96 * half), _GLASS),
        block((length - 0.2, length + 0.02), (0.6, 1.2), (-0.6 * half, 0.6 * half), _TRIM),
    ]
    return Mesh.join(parts + _wheels((0.22 * length, length - 1.1), 1.92 * half, 0.46))


def _bus(paint: Material, rng: np.random.Generator) -> Mesh:
    length, half, height = rng.uniform(10, 12.5), rng.uniform(1.22, 1.27), rng.uniform(2.85, 3.3)
    unit = rng.uniform(0.3, 0.6) * length
    parts = [
        block((0, length), (0.3, height), (-half, half), paint),
        block((0.4, length + 0.005), (1.3, 2.4), (-half - 0.005, half + 0.005), _GLASS),
        block((unit, unit + 2.2), (height, height + 0.22), (-0.8, 0.8), Material(0.75, 0.75, 0.73, 0.15)),
    ]
    parts += [block((x, x + 0.7), (height, height + 0.03), (-0.35, 0.35), _TRIM) for x in (1.2, length - 2.2)]
    return Mesh.join(parts + _wheels((0.25 * length, length - 2.4), 1.98 * half, 0.48))


def _articulated(paint: Material, rng: np.random.Generator) -> Mesh:
    trailer, half, height = rng.uniform(12.2, 13.6), rng.uniform(1.24, 1.275), rng.uniform(3.6, 4.0)
    cab, length, grey = trailer + rng.uniform(0.5, 0.9), trailer + 2.9, rng.uniform(0.35, 0.9)
    parts = [
        block(
            (0, trailer),
            (1.2, height),
            (-half, half),
            Material(grey, grey, grey, 0.08, 1.5, 0.1, float(rng.choice([0, 1.2]))),
        ),
        block((0.2, length - 1), (0.6, 1.2), (-0.5, 0.5), _TRIM),
        block((cab, length), (0.45, height - rng.uniform(0.1, 0.7)), (-0.96 * half, 0.96 * half), paint),
        block((length - 1.0, length + 0.01), (1.8, 2.6), (-0.97 * half, 0.97 * half), _GLASS),
    ]
    return Mesh.join(parts + _wheels((2.2, 3.5, 4.8, length - 5.1, length - 1.4), 1.96 * half, 0.52))


def _motorcycle(paint: Material, rng: np.random.Generator) -> Mesh:
    length, bars, head = rng.uniform(2, 2.3), rng.uniform(0.36, 0.43), rng.uniform(1.35, 1.5)
    jacket = Material(grey := rng.uniform(0.08, 0.5), grey, grey, 0.4, 0.2)
    wheel = lathe([(0.31, -0.08), (0.31, 0.08)], _TRIM).rotated(tilt(np.pi / 2))
    parts = [wheel.moved((x, -0.31, 0)) for x in (0.31, length - 0.31)]
    parts += [
        block((0.1, length - 0.45), (0.45, 0.85), (-0.17, 0.17), paint),
        block((0.6, 1.2), (0.25, 0.8), (-0.3, 0.3), jacket),
        block((0.65, 1.0), (0.8, head - 0.12), (-0.24, 0.24), jacket),
        block((length - 0.78, length - 0.68), (1, 1.06), (-bars, bars), _METAL),
        blob((0.15, 0.14, 0.13), paint, 0, rng).moved((0.95, -head, 0)),
    ]
    return Mesh.join(parts)


def _towing(paint: Material, rng: np.random.Generator) -> Mesh:
    car, grey = vehicle("car", rng, paint[:3]), rng.uniform(0.4, 0.9)
    length, half, height = rng.choice([(2.4, 0.75, 0.95), (3, 0.85, 1.9), (4.8, 1.1, 2.55)]) * rng.uniform(
        0.95, 1.05, 3
    )
    parts = [
        block((0, length), (0.4, height), (-half, half), Material(grey, grey, grey, 0.1, 1.0, 0.15)),
        block((length, length + 1.3), (0.38, 0.48), (-0.05, 0.05), _TRIM),
        car.moved((length + 1.2 + car.size[0] / 2, 0, 0)),
    ]
    return Mesh.join(parts + _wheels((0.45 * length,), 1.96 * half, 0.3))
