import cv2
import numpy as np
import pytest

from roadsight import Boxes, Camera, Rig
from roadsight.synthetic.insert import insert_obstacles
from roadsight.synthetic.mesh import Material, Mesh, block, extrusion
from roadsight.synthetic.obstacles import Props, load_mesh
from roadsight.synthetic.render import Light, Pose, Stage

RIG = Rig(Camera(400, 400, 159.5, 99.5), 0.5, (320, 200))
STONE = Material(0.5, 0.5, 0.5, 0.6)


def test_depth_and_shift_are_those_of_the_closed_form(rng):
    world = Mesh.join([block((-50, 50), (-1, 0), (-5, 50), STONE), block((-50, 50), (0, 9), (10, 11), STONE)])
    pair = Stage(world, Light()).pair(RIG, Pose.above_ground(1.5), rng, noise=0)
    assert np.allclose(pair.depth[:150], 10)
    assert np.allclose(pair.depth[170:, 7], 400 * 1.5 / (np.arange(170, 200) - 99.5))
    assert np.abs(pair.left[:150, 21:-1].astype(int) - pair.right[:150, 1:-21]).max() <= 1


def test_an_inserted_obstacle_falls_as_short_as_the_rig_does(rng):
    rig = Rig(RIG.camera, 0.5, correction=(2 / 400,))
    views = [np.full((200, 320, 3), 255, np.uint8) for _ in range(2)]
    slab = block((-0.5, 0.5), (0, 1), (-0.5, 0.5), Material(0.05, 0.05, 0.05))
    (box,) = insert_obstacles(views, rig, np.array([[0.25, 1.5, 25]]), Boxes.of([]), 1, rng, Props([slab]))
    left, right = (cv2.moments(255.0 - view[: int(box.box2d[3]) - 1, :, 0]) for view in views)
    assert left["m10"] / left["m00"] - right["m10"] / right["m00"] == pytest.approx(400 * 0.5 / 25 - 2, abs=0.3)
    assert box.center[1] + box.size[2] / 2 == pytest.approx(1.5)


def test_an_extrusion_is_closed_and_has_the_volume_of_its_profile():
    a, b, c = extrusion([(1.0, 0.0), (0.5, 2.0)], Material(0.5, 0.5, 0.5)).moved((3, 4, 5)).corners.transpose(1, 0, 2)
    assert abs(np.sum(a * np.cross(b, c))) / 6 == pytest.approx(2 * 3)


def test_a_mesh_file_stands_upright_on_the_ground(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    cone = trimesh.creation.cone(0.5, 2).apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    cone.export(tmp_path / "cone.glb")
    corners = load_mesh(tmp_path / "cone.glb").corners.reshape(-1, 3)
    assert corners[corners[:, 1].argmin()] == pytest.approx((0, -2, 0), abs=1e-5)
