"""`clear_ahead` on rendered ground, where the true answer is where things were put."""

import numpy as np
import pytest

from roadsight import Camera, Corridor, InputError, Pipeline, Rig
from roadsight.synthetic.mesh import Material, Mesh, block, tilt
from roadsight.synthetic.render import Light, Pose, Stage

ROBOT = Rig(Camera(450, 450, 319.5, 239.5), 0.12, (640, 480))
CAR = Rig(Camera(720, 720, 620, 180), 0.54, (1242, 375))
FLOOR, STONE = Material(0.45, 0.45, 0.45, 0.3, 0.4), Material(0.6, 0.58, 0.55, 0.3, 0.3)
WIDE = (-60, 60)


def floor(end=200.0, level=0.0, start=-2.0):
    return block(WIDE, (level - 3, level), (start, end), FLOOR)


def stairs(edge):
    return [floor(edge), *(floor(edge + 0.3 * n, -0.17 * n) for n in range(1, 8)), floor(level=-1.36)]


@pytest.fixture(scope="module", params=["builtin", "sgbm"])
def clear(request):
    pipeline = Pipeline(model=None, stereo=request.param)

    def measure(parts, rig, pose, corridor=None):
        pair = Stage(Mesh.join(parts), Light(), (0, 0, 5), 8).pair(rig, pose, np.random.default_rng(1))
        pipeline.corridor = corridor or Corridor()
        return pipeline(pair.left, pair.right, rig).clear_ahead

    return measure


@pytest.mark.parametrize("corridor", [None, Corridor(0.6, 0.5, 0.05)])
@pytest.mark.parametrize("pitch", [0, 15])
@pytest.mark.parametrize(
    ("parts", "truth"),
    [
        ([floor(), block(WIDE, (0, 0.12), (2, 200), STONE)], 2),
        ([floor(), block(WIDE, (0, 0.1), (0.9, 200), FLOOR)], 0.9),
        (stairs(1.5), 1.5),
        ([floor(), block(WIDE, (0, 3), (1, 2), STONE)], 1),
        ([floor(), block(WIDE, (0, 3), (0.4, 2), STONE)], 0.4),
    ],
    ids=["kerb", "near kerb", "stairs", "wall", "wall that fills the view"],
)
def test_a_robot_stops_in_time(clear, parts, truth, pitch, corridor):
    assert 0.85 * truth < clear(parts, ROBOT, Pose.above_ground(0.3, np.radians(pitch)), corridor) < 1.05 * truth


@pytest.mark.parametrize(("rig", "height"), [(ROBOT, 0.12), (CAR, 0.3)])
def test_a_camera_that_is_low_for_its_baseline_still_sees_the_ground(clear, rig, height):
    assert clear([floor(), block(WIDE, (0, 3), (5, 6), STONE)], rig, Pose.above_ground(height)) == pytest.approx(
        5, rel=0.1
    )


def test_a_robots_open_floor_is_clear(clear):
    assert clear([floor()], ROBOT, Pose.above_ground(0.3)) > 6


@pytest.mark.parametrize(
    ("parts", "truth"),
    [
        ([block((0.6, 1.0), (0, 0.3), (15, 15.4), STONE)], 15),
        ([block(WIDE, (1.2, 1.5), (12, 12.2), STONE)], 12),
        ([block(WIDE, (0, 4), (4, 5), STONE)], 4),
        ([block((-0.1, 0.9), (1.45, 2.0), (1.5, 1.6), STONE)], 1.5),
    ],
    ids=["brick pile", "barrier arm", "wall that fills the view", "nearer than the matcher's range"],
)
def test_a_car_stops_in_time(clear, parts, truth):
    assert 0.85 * truth < clear([floor(), *parts], CAR, Pose.above_ground(1.65)) < 1.05 * truth


@pytest.mark.parametrize(
    "parts",
    [
        [floor(), block((2, 4), (0, 1.5), (10, 14), STONE)],
        [floor(), block(WIDE, (2.8, 4), (22, 24), STONE)],
        [floor(), block((-1, 1), (0, 0.06), (10, 11), STONE)],
        [floor(), floor(start=0).rotated(tilt(-0.04)).moved((0, 0, 15))],
    ],
    ids=["beside", "overhead", "low", "uphill"],
)
def test_what_is_no_obstacle_does_not_cut_it_short(clear, parts):
    assert clear(parts, CAR, Pose.above_ground(1.65)) > 45


@pytest.mark.parametrize("settings", [(0, 2), (3, float("nan")), (3, 2, -0.1), (3, 2, 2.5)])
def test_an_impossible_corridor_is_refused(settings):
    with pytest.raises(InputError):
        Corridor(*settings)
