import cv2
import numpy as np
import pytest

from roadsight import Camera, InputError, Rig
from roadsight.calibration.scene_pose import pose_from_scene
from roadsight.geometry.boxes import yaw_rotation
from roadsight.geometry.lens import Lens
from roadsight.rig.formats.native import save_lens
from roadsight.rig.rectification import rectification
from roadsight.synthetic.mesh import Material, Mesh, block, tilt
from roadsight.synthetic.render import Light, Pose, Stage

LENS, SIZE = Lens("fisheye", Camera(400, 400, 478, 303), (0.02, -0.01, 0.003, 0)), (960, 600)


@pytest.mark.parametrize(
    "things", [[], [block((-1, 1), (0, 1.5), (1, 4), Material(0.7, 0.3, 0.2, 0.5))]], ids=["flat", "a van"]
)
def test_a_toed_in_gantry_pair_ranges_the_road(cli, pipeline, through_lens, tmp_path, things):
    stage = Stage(
        Mesh.join([block((-40, 40), (-1, 0), (-40, 40), Material(0.5, 0.5, 0.5, 0.4)), *things]), Light(), (0, 0, 0), 9
    )
    poses = [
        Pose(tilt(np.pi / 2 - 0.03 * side, 0.02 * side) @ yaw_rotation(-0.28 * side), np.array([1.8 * side, -6, 0]))
        for side in (-1, 1)
    ]
    images = [tmp_path / "left.png", tmp_path / "right.png"]
    for path, pose in zip(images, poses, strict=True):
        cv2.imwrite(str(path), through_lens(stage, LENS, SIZE, pose))
    save_lens(LENS, SIZE, tmp_path / "lens.yaml")
    lenses = ("--left-lens", tmp_path / "lens.yaml", "--right-lens", tmp_path / "lens.yaml")
    assert cli("rig", "pose", *images, *lenses, "--baseline", "3.6m", "--out", tmp_path / "rig.yaml")[0] == 0

    rig = Rig.load(tmp_path / "rig.yaml")
    points = pipeline(*images, rig).cloud().points @ rectification(rig).rectified_from_left @ poses[0].rotation.T
    road = points[points[:, 2] < 0.3, 1]
    assert len(road) > 100_000
    assert np.percentile(np.abs(road / 6 - 1), 90) < 0.02


def test_unrelated_views_give_no_pose(rng):
    views = [cv2.GaussianBlur(rng.integers(0, 256, SIZE[::-1], np.uint8), None, 2) for _ in range(2)]
    with pytest.raises(InputError, match="features"):
        pose_from_scene([views], LENS, LENS, 3.6)
