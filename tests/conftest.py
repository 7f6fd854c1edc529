import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

from roadsight import Camera, Pipeline
from roadsight.cli import main
from roadsight.synthetic import demo
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.render import Pose, Stage

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest come first, so that parallel workers end together."""
    items.sort(key=lambda item: item.path.parent.name != "training")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real test data in ../shared/data is not here")
    return folder


@pytest.fixture(scope="session")
def street_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("street")


@pytest.fixture(scope="session")
def street(street_folder):
    """The demo's street with its exact truth. Its files are in `street_folder`."""
    return demo.write_demo_pair(street_folder)


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline(demo.RIG)


@pytest.fixture(scope="session")
def scene(pipeline, street):
    return pipeline(street.left, street.right)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys):
    """Runs a command, and returns its exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def through_lens():
    """Renders what a real lens sees. Its rays come from OpenCV, and not from the code under test."""

    def render(stage, lens, size, pose):
        pixels = np.indices(size[::-1], float)[::-1].reshape(2, -1).T.reshape(-1, 1, 2).copy()
        undistort = cv2.fisheye.undistortPoints if lens.model == "fisheye" else cv2.undistortPoints
        slopes = undistort(pixels, lens.camera.matrix, np.array(lens.distortion)).reshape(*size[::-1], 2)
        reach = np.minimum(np.abs(slopes).max((0, 1)), 2.2) * lens.camera.fx
        flat = Camera(lens.camera.fx, lens.camera.fx, *reach)
        image = stage.view(flat, tuple((2 * reach + 2).astype(int)), pose)[..., :3]
        seen = cv2.remap(image, (slopes * flat.fx + reach).astype(np.float32), None, cv2.INTER_LINEAR)
        return np.clip(255 * seen + 0.5, 0, 255).astype(np.uint8)

    return render


@pytest.fixture(scope="session")
def approach():
    """Eight frames, 0.1 s apart, of driving at 5 m/s towards the demo's armchair: the rig and the pairs."""
    rig, world = demo.RIG.scaled(2 / 3, 2 / 3, (828, 250)), demo.demo_street()
    stage = Stage(Mesh.join([world.scenery, *(actor.mesh for actor in world.actors)]), world.light)
    poses = [Pose(demo.POSE.rotation, demo.POSE.position + (0, 0, 0.5 * step - 2)) for step in range(8)]
    pairs = [stage.pair(rig, pose, np.random.default_rng(step)) for step, pose in enumerate(poses)]
    return rig, [(pair.left, pair.right) for pair in pairs]
