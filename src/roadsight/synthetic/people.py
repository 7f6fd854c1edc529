"""Pedestrians, cyclists and bicycles, of any build, dress and pose. They face along +x."""

from typing import NamedTuple

import numpy as np

from roadsight.synthetic.mesh import Material, Mesh, blob, rod, sheet

_FORWARD, _UP, _SIDE = np.diag([1.0, -1.0, 1.0])
_SIDES = (-1, 1)
_THIGH_M, _UPPER_ARM_M, _TRUNK_M = 0.43, 0.3, 0.5
_RUBBER = Material(0.1, 0.1, 0.1)


class _Limbs(NamedTuple):
    hip: np.ndarray
    lean: float  # of the trunk, forwards
    feet: list[np.ndarray]
    hands: list[np.ndarray]


def pedestrian(rng: np.random.Generator) -> Mesh:
    stride, lean = rng.uniform(-0.36, 0.36) * (rng.random() < 0.8), rng.normal(0.05, 0.06)
    hip = _at(0, 0.07 + np.sqrt((1.99 * _THIGH_M) ** 2 - stride**2))
    feet = [_at(side * stride, 0.07 + rng.uniform(0, 0.2) * (side * stride < 0), side * 0.1) for side in _SIDES]
    hands = [
        hip + _at(rng.normal(0.05, 0.06) - 0.6 * side * stride, 0.4 * rng.random() ** 3 - 0.07, side * 0.24)
        for side in _SIDES
    ]
    return _sized(_body(_Limbs(hip, lean, feet, hands), rng), rng.normal(1, 0.06))


def cyclist(rng: np.random.Generator) -> Mesh:
    machine, limbs = _bicycle(rng)
    if rng.random() < 0.15:  # waiting, with a foot down
        limbs = limbs._replace(hip=limbs.hip + _at(0.12, -0.1))
        limbs.feet[1] = _at(limbs.hip[0], 0.09, 0.25)
    return _sized(Mesh.join([machine, _body(limbs, rng)]), rng.normal(1, 0.04))


def bicycle(rng: np.random.Generator) -> Mesh:
    """One that is parked."""
    return _sized(_bicycle(rng)[0], rng.normal(1, 0.04))


def _bicycle(rng: np.random.Generator) -> tuple[Mesh, _Limbs]:
    paint, wheel, tyre = _cloth(rng)._replace(gloss=0.3), rng.uniform(0.32, 0.36), rng.uniform(0.012, 0.026)
    rear, front, crank = _at(-0.45, wheel), _at(0.62, wheel), _at(0, 0.28)
    seat, head = _at(-0.2, rng.uniform(0.86, 0.98)), _at(0.42, 0.86)
    bar, joint = _at(rng.uniform(0.3, 0.46), rng.uniform(0.95, 1.15)), crank + 0.75 * (seat - crank)
    grips = [bar + side * rng.uniform(0.24, 0.3) * _SIDE for side in _SIDES]
    turn = rng.uniform(0, 2 * np.pi)
    pedals = [crank + side * _at(0.17 * np.cos(turn), 0.17 * np.sin(turn), 0.14) for side in _SIDES]
    tubes = [(crank, seat), (crank, head), (joint, head), (rear, joint), (rear, crank), (front, head), (head, bar)]
    parts = [rod(start, end, (0.018, 0.018), paint) for start, end in tubes]
    parts += [rod(start, end, (0.014, 0.014), _RUBBER) for start, end in (grips, pedals)]
    parts.append(rod(seat - 0.1 * _FORWARD, seat + 0.14 * _FORWARD, (0.08, 0.025), _RUBBER, flat=0.4))
    guards = _cloth(rng) if rng.random() < 0.6 else None
    for hub in (rear, front):
        parts += [_ring(hub, wheel - tyre, tyre, _RUBBER), _ring(hub, wheel - 2.4 * tyre, 0.01, _cloth(rng))]
        parts += [_ring(hub, wheel + 0.01, 0.02, guards, rng.uniform(2.4, 3.4))] if guards else []
    for place, radii, share in (
        (rear + _at(-0.05, 0.55), (0.2, 0.12, 0.18), 0.2),
        (bar + _at(0.2, -0.12), (0.14, 0.12, 0.18), 0.12),
        *((rear + _at(-0.05, 0.2, side * 0.15), (0.17, 0.2, 0.09), 0.18) for side in _SIDES),
    ):
        parts += [blob(radii, _cloth(rng), 0.15, rng).moved(place)] if rng.random() < share else []
    lean = 0.12 + 2.2 * (1.15 + bar[1]) + rng.uniform(0, 0.3)
    return Mesh.join(parts), _Limbs(seat + 0.08 * _UP, lean, [pedal + 0.07 * _UP for pedal in pedals], grips)


def _ring(hub: np.ndarray, radius: float, thickness: float, material: Material, arc: float = 2 * np.pi) -> Mesh:
    along, round_ = np.meshgrid(np.linspace(0, arc, 21), np.linspace(0, 2 * np.pi, 7), indexing="ij")
    reach = radius + thickness * np.cos(round_)
    return sheet(hub + np.dstack([reach * np.cos(along), -reach * np.sin(along), thickness * np.sin(round_)]), material)


def _body(limbs: _Limbs, rng: np.random.Generator) -> Mesh:
    top, trousers, shoes, girth = _cloth(rng), _cloth(rng), _cloth(rng), rng.uniform(0.88, 1.2)
    skin = Material(*rng.uniform(0.35, 1) * np.array([0.85, 0.64, 0.53]))
    spine = _at(np.sin(limbs.lean), np.cos(limbs.lean))
    shoulders, hem = limbs.hip + _TRUNK_M * spine, limbs.hip - (0.3 * rng.random() ** 4 - 0.04) * spine
    head = shoulders + 0.11 * spine + 0.11 * _UP
    hair = Material(*rng.uniform(0.1, 0.8) ** 1.5 * np.array([1, 0.8, 0.6])) if rng.random() < 0.7 else _cloth(rng)
    parts = [
        rod(hem, shoulders - 0.03 * spine, girth * rng.normal((0.18, 0.165, 0.18, 0.175), 0.008), top, flat=0.7),
        rod(limbs.hip - 0.06 * _SIDE, limbs.hip + 0.06 * _SIDE, (0.115 * girth,) * 2, trousers),
        rod(shoulders, head, (0.055, 0.05), skin),
        blob((0.095, 0.115, 0.078), skin, 0.03, rng).moved(head),
        blob((0.1, 0.1 + (long := 0.1 * rng.random() ** 4), 0.09), hair, 0.08, rng).moved(
            head + _at(-0.03, 0.03 - long)
        ),
    ]
    if rng.random() < 0.3:
        back = limbs.hip + 0.3 * spine - 0.17 * np.cross(_SIDE, spine)
        parts.append(rod(back - 0.13 * spine, back + 0.13 * spine, (0.15, 0.16, 0.12), _cloth(rng), flat=0.65))
    shins, forearms = skin if rng.random() < 0.15 else trousers, skin if rng.random() < 0.35 else top
    for side, foot, hand in zip(_SIDES, limbs.feet, limbs.hands, strict=True):
        hip, shoulder = limbs.hip + side * 0.09 * _SIDE, shoulders + side * 0.17 * girth * _SIDE - 0.03 * spine
        knee = _joint(hip, foot, _THIGH_M, _at(1, 0, side * 0.1))
        elbow = _joint(shoulder, hand, _UPPER_ARM_M, _at(-1, -0.5, side * 0.5))
        parts += [
            rod(hip, knee, girth * np.array([0.092, 0.082, 0.063]), trousers),
            rod(knee, foot, girth * np.array([0.06, 0.06, 0.045]), shins),
            rod(foot + _at(-0.04, -0.03), foot + _at(0.16, -0.04), (0.048, 0.04), shoes, flat=0.85),
            rod(shoulder, elbow, girth * np.array([0.058, 0.048]), top),
            rod(elbow, hand, girth * np.array([0.046, 0.033]), forearms),
            blob((0.045, 0.05, 0.035), skin, 0.1, rng, rings=5).moved(hand),
        ]
    return Mesh.join(parts)


def _joint(root: np.ndarray, tip: np.ndarray, bone_m: float, towards: np.ndarray) -> np.ndarray:
    """The knee or elbow between two bones of equal length."""
    half = (tip - root) / 2
    out = towards - half * (towards @ half) / (half @ half)
    return root + half + out / np.linalg.norm(out) * np.sqrt(max(bone_m**2 - half @ half, 0))


def _cloth(rng: np.random.Generator) -> Material:
    """Mostly dark and dull, as street clothes are."""
    colour = np.exp(rng.uniform(-2.9, -0.1) + rng.normal(0, 0.7 * rng.random() ** 2, 3)).clip(max=1)
    return Material(*colour)._replace(mottle=rng.uniform(0.15, 0.7), grain_m=rng.uniform(0.08, 0.35))


def _sized(mesh: Mesh, scale: float) -> Mesh:
    return mesh.stretched(scale).grounded()


def _at(forward: float, up: float, side: float = 0.0) -> np.ndarray:
    return np.array([forward, -up, side])
