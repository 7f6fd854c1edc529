import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import binary, floats

from roadsight import Camera, InputError, Rig
from roadsight.rig.formats import kitti

KITTI = "P2: 700 0 600 0 0 700 180 0 0 0 1 0\nP3: 700 0 600 -350 0 700 180 0 0 0 1 0\n"
K_TXT = "700 0 600 0 700 180 0 0 1\n0.5\n"
MIDDLEBURY = "cam0=[700 0 600; 0 700 180; 0 0 1]\ncam1=[700 0 600; 0 700 180; 0 0 1]\nbaseline=500\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "calib.txt"

    def from_content(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Rig.load(path, **options)

    return from_content


def test_real_files_give_their_true_baselines(data):
    cases = json.loads((data / "calibration" / "expected.json").read_text())
    rectified = {name: case for name, case in cases.items() if case["model"] == "rectified"}
    assert len(rectified) == 14
    for name, case in rectified.items():
        rig = Rig.load(data / "calibration" / name / case["files"][0])
        assert rig.baseline_m == pytest.approx(case["baseline_m"], abs=1e-6), name
        assert bool(rig.correction) == name.startswith("kitti"), name


def test_only_kittis_colour_pair_is_corrected(data, load):
    path = data / "kitti-val" / "calib" / "000001.txt"
    colour = Rig.load(path)
    assert colour.correction_px(np.array([0.0, 610.0])) == pytest.approx([1.19, 0.33], abs=0.01)
    assert not Rig.load(path, grey_pair=True).correction
    larger = load(kitti.write(colour.scaled(1.5, 1.5, (1863, 562))))
    assert larger.correction_px(np.array(915.0)) == pytest.approx(1.5 * 0.33, abs=0.01)


@pytest.mark.parametrize("text", [KITTI, K_TXT, MIDDLEBURY])
@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# my rig\n\n" + text.replace(" ", "\t").replace("\n", "  # note\n\n").strip(),
        lambda text: text.replace(" 0 ", ", 0, "),
    ],
)
def test_files_as_people_save_them(load, text, change):
    assert load(change(text)) == Rig(Camera(700, 700, 600, 180), 0.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a KITTI"),
        (KITTI.splitlines()[0], "no P3"),
        (KITTI[:-8], "should hold 12"),
        (KITTI.replace("-350", "350"), "swapped"),
        (KITTI.replace("-350", "nan"), "finite"),
        (KITTI.replace("-350", "-350,5"), "decimal"),
        (KITTI + KITTI.replace("700", "710"), "twice"),
        (KITTI.encode("utf-16"), "UTF-8"),
        (K_TXT.replace("0.5", "120"), "--unit"),
        (K_TXT.replace("0.5", ""), "baseline"),
        pytest.param("0 " * 600_000, "limit", id="huge"),
    ],
)
def test_bad_files_are_refused_with_their_name_and_the_cause(load, content, cause):
    with pytest.raises(InputError, match=f"calib.txt.*{cause}"):
        load(content)


def test_unit(load):
    assert load(K_TXT.replace("0.5", "120"), unit="mm").baseline_m == pytest.approx(0.12)


@given(floats(50, 5000), floats(0.02, 4), floats(-50, 200))
def test_a_written_rig_reads_back(load, focal, baseline, offset):
    rig = load(kitti.write(Rig(Camera(focal, focal, 600, 200), baseline, disparity_offset_px=offset)))
    assert (rig.camera.fx, rig.baseline_m, rig.disparity_offset_px) == pytest.approx(
        (focal, baseline, offset), abs=1e-5
    )


@given(binary(max_size=200))
def test_rubbish_is_refused(load, content):
    with pytest.raises(InputError):
        load(content)
