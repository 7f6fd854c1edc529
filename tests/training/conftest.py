import shutil

import pytest

TINY = """\
base: ddstereo
name: tiny
size: [256, 64]
trunk_weights: ""
trunk_depths: [1, 1, 1]
width: 32
correlation_steps: [6, 4, 2, 2]
depth_widths: [32, 32, 32, 32]
decoder_layers: 2
query_count: 12
query_groups: 2
epochs: 3
batch: 2
rate: 2e-4
"""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("preset") / "tiny.yaml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def pairs(tmp_path_factory, street, street_folder):
    """Two frames in KITTI's object layout: the demo's street, with all its labels and with every other one."""
    root = tmp_path_factory.mktemp("pairs")
    sources = {
        "image_2": "left/street.png",
        "image_3": "right/street.png",
        "calib": "calib.txt",
        "label_2": "label_2/street.txt",
    }
    for folder, source in sources.items():
        (root / folder).mkdir()
        for name in ("000000", "000001"):
            shutil.copy(street_folder / source, root / folder / f"{name}{source[-4:]}")
    labels = root / "label_2" / "000001.txt"
    labels.write_text("\n".join(labels.read_text().splitlines()[::2]))
    return root


@pytest.fixture
def own_pairs(pairs, tmp_path):
    return shutil.copytree(pairs, tmp_path / "data")
