import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from roadsight import Pipeline
from roadsight.cli import main
from roadsight.synthetic import demo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
