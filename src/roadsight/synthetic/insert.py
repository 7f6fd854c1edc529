"""Rendered obstacles placed into real images."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from roadsight.geometry import Box, Boxes, Camera
from roadsight.geometry.overlap import covered_2d
from roadsight.rig import Rig
from roadsight.synthetic.mesh import Material, Mesh, block
from roadsight.synthetic.obstacles import Props
from roadsight.synthetic.render import NO_SKY, Light, Pose, Stage
from roadsight.synthetic.street import AWAY, Actor

_TRIES = 12
_ALONG_THE_ROAD = 0.15  # of the things. Seen end on, their length is the hardest to tell
_SHADOWLESS = 0.35  # as in the shade of something else


def insert_obstacles(
    views: Sequence[np.ndarray],
    rig: Rig,
    spots: np.ndarray,
    present: Boxes,
    count: int,
    rng: np.random.Generator,
    props: Props,
    depth: np.ndarray | None = None,
    half_hidden: bool = False,
) -> Boxes:
    """Paint up to `count` obstacles into the RGB `views` (left, or left and right), and return their boxes.

    They stand on some of the ground points `spots` (N, 3), hide little of what is `present`, and lie behind nothing
    in the left view's `depth`, if it is given. Or they are `half_hidden` by what is nearer there.
    """
    size = (views[0].shape[1], views[0].shape[0])
    chosen: list[tuple[Actor, Pose, Box]] = []
    if half_hidden:
        assert depth is not None
        spots = _beside_something_nearer(spots, rig.camera, depth)
    shape = None
    for x, y, z in spots[rng.integers(len(spots), size=_TRIES * count)] if len(spots) else ():
        shape = shape if shape and rng.random() < 0.7 else props.draw(rng)  # making one costs more than a try
        yaw = rng.normal(AWAY, 0.15) if rng.random() < _ALONG_THE_ROAD else rng.uniform(-np.pi, np.pi)
        actor = Actor(props.label, shape, x, z, yaw)
        pose = Pose.above_ground(y)
        box = actor.box(rig.camera, size, pose)
        if _has_room(box, Boxes.join([present, Boxes.of([box for _, _, box in chosen])]), depth, half_hidden):
            chosen.append((actor, pose, box))
            shape = None
        if len(chosen) == count:
            break
    light = replace(Light.random(rng), cloud=NO_SKY)
    for actor, pose, box in sorted(chosen, key=lambda item: -item[0].z):
        nearer = _nearer_in_views(rig, depth, _near_face(box)) if depth is not None and half_hidden else None
        _paint(views, rig, actor, pose, box, light, nearer, rng)
    return Boxes.of([box for _, _, box in chosen])


def _beside_something_nearer(spots: np.ndarray, camera: Camera, depth: np.ndarray) -> np.ndarray:
    pixels = camera.project(spots[:, None] + [(-0.3, -0.3, 0), (0.3, -0.3, 0)])
    u, v = np.clip(pixels, 0, np.subtract(depth.shape[::-1], 1)).astype(int).T
    return spots[depth[v, u].min(0) < spots[:, 2] - 1.5]


def _near_face(box: Box) -> float:
    return box.center[2] - box.size[0] / 2 - 0.5


def _nearer_in_views(rig: Rig, depth: np.ndarray, than: float) -> np.ndarray:
    """Where the left view and the right one show something nearer (2, H, W)."""
    nearer = np.stack([depth < than, np.zeros(depth.shape, bool)])
    seen = np.flatnonzero(nearer[0])
    shifted = seen - np.minimum(np.ceil(rig.disparity_at(depth.take(seen))).astype(int), seen % depth.shape[1])
    nearer[1].put([shifted, shifted + 1], True, mode="clip")
    return nearer


def _has_room(box: Box, others: Boxes, depth: np.ndarray | None, half_hidden: bool) -> bool:
    left, top, right, bottom = np.rint(box.box2d).astype(int)
    if right - left < 5 or bottom - top < 5:
        return False
    own = np.array([box.box2d])
    shared = np.maximum(covered_2d(own, others.box2d)[0], covered_2d(others.box2d, own)[:, 0])
    in_front = others.center[:, 2] > box.center[2] + 2
    behind = half_hidden & (others.center[:, 2] + others.size[:, 0] / 2 < _near_face(box) + 0.5)
    if np.any(np.where(in_front, covered_2d(others.box2d, own)[:, 0] > 0.35, (shared > 0.03) & ~behind)):
        return False
    hidden = 0.0 if depth is None else float(np.mean(depth[top:bottom, left:right] < _near_face(box)))
    return 0.25 < hidden < 0.65 if half_hidden else hidden < 0.1


def _paint(
    views: Sequence[np.ndarray],
    rig: Rig,
    actor: Actor,
    pose: Pose,
    box: Box,
    light: Light,
    nearer: np.ndarray | None,
    rng: np.random.Generator,
) -> None:
    reach = 1.5 * max(box.size)
    catcher = block((-reach, reach), (-0.02, -0.01), (-reach, reach), Material(0, 0, 0, opacity=0))
    world = actor.mesh if rng.random() < _SHADOWLESS else Mesh.join([actor.mesh, catcher.moved((actor.x, 0, actor.z))])
    stage = Stage(world, light, (actor.x, 0, actor.z), reach)
    left, top, right, bottom = np.rint(box.box2d).astype(int)
    # Lit about as brightly as the ground that it stands on, and as soft and as grey as a camera would show it.
    ground = views[0][(top + bottom) // 2 : bottom + 4, left:right].mean() / 255
    gain, blur, saturation = np.clip(0.45 + 1.2 * ground, 0.4, 1.3), rng.uniform(0.3, 0.8), rng.uniform(0.5, 1)
    # A rig that measures too little disparity must do so on the obstacle too.
    shortfall = float(rig.correction_px(np.array((left + right) / 2))) + rig.disparity_offset_px
    eyes = ((rig.camera, pose), (rig.camera.cropped(-shortfall, 0), pose.right_of(rig.baseline_m)))
    for side, (view, (camera, eye)) in enumerate(zip(views, eyes, strict=False)):
        u0, v0, u1, v1 = _window(stage.mesh, camera, eye, view.shape)
        if u1 - u0 < 2 or v1 - v0 < 2:
            continue
        layer = cv2.GaussianBlur(stage.view(camera.cropped(u0, v0), (u1 - u0, v1 - v0), eye), (5, 5), blur)
        if nearer is not None:
            layer[nearer[side, v0:v1, u0:u1]] = 0
        colour, alpha = layer[..., :3], layer[..., 3:]
        colour = saturation * colour + (1 - saturation) * colour.mean(2, keepdims=True)
        grain = alpha * rng.normal(0, 1.5, alpha.shape)
        view[v0:v1, u0:u1] = np.clip(255 * gain * colour + (1 - alpha) * view[v0:v1, u0:u1] + grain + 0.5, 0, 255)


def _window(mesh: Mesh, camera: Camera, pose: Pose, shape: tuple[int, ...]) -> tuple[int, ...]:
    corners = pose.to_camera(mesh.corners.reshape(-1, 3))
    pixels = camera.project(np.maximum(corners, (-np.inf, -np.inf, 0.1)))
    limits = np.clip([pixels.min(0) - 3, pixels.max(0) + 4], 0, (shape[1], shape[0]))
    return tuple(limits.astype(int).ravel().tolist())
