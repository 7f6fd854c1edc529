import json
import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import binary, floats

from roadsight import Camera, InputError, Rig
from roadsight.rig.formats import kitti
from roadsight.rig.rectification import rectification

KITTI = "P2: 700 0 600 0 0 700 180 0 0 0 1 0\nP3: 700 0 600 -350 0 700 180 0 0 0 1 0\n"
K_TXT = "700 0 600 0 700 180 0 0 1\n0.5\n"
MIDDLEBURY = "cam0=[700 0 600; 0 700 180; 0 0 1]\ncam1=[700 0 600; 0 700 180; 0 0 1]\nbaseline=500\n"
RIG_FILE = "roadsight_rig: 1\nmodel: rectified\ncamera: {fx: 7e2, fy: 700, cx: 600, cy: 180}\nbaseline_m: .5\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("rig") / "calib.txt"

    def from_content(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Rig.load(path, **options)

    return from_content


@pytest.fixture(scope="module")
def cases(data):
    """(name, files, options, expected) for each real calibration."""
    listed = json.loads((data / "calibration" / "expected.json").read_text())
    assert len(listed) == 26
    return [
        (
            name,
            [data / "calibration" / name / file for file in case["files"]],
            dict(re.findall(r"--(\w+) (\w+)", case.get("needs", ""))),
            case,
        )
        for name, case in listed.items()
    ]


def test_real_files_give_their_true_baselines_and_models(cases, cli):
    for name, files, options, case in cases:
        status, out, err = cli("rig", "show", *files, "--json")
        if options:
            assert status == 2
            assert case["needs"].split()[0] in err
            status, out, err = cli("rig", "show", *files, *case["needs"].split(), "--json")
        shown = json.loads(out)
        assert (shown["baseline_m"], shown["model"]) == (pytest.approx(case["baseline_m"], rel=2e-4), case["model"]), (
            name
        )
        assert bool(shown["correction"]) == name.startswith("kitti"), name


def test_real_files_survive_our_own_format(cases, tmp_path):
    for name, files, options, _ in cases:
        rig = Rig.load(*files, **options)
        rig.save(tmp_path / "rig.yaml")
        assert Rig.load(tmp_path / "rig.yaml") == rig, name


@pytest.mark.parametrize(
    ("change", "must_be_read"),
    [
        (lambda text: "\ufeff" + text.replace("\n", " \r\n"), True),
        (lambda text: text.replace("\n", "\r"), True),
        (lambda text: text.replace("\n", "\n\n").replace(", ", " ,  "), True),
        (lambda text: re.sub(r"(\d)e([+-])0?(\d)", r"\1E\2\3", text), True),
        (lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text), False),
        (lambda text: re.sub(r"-(?=\d)", "\u2212", text), False),
        (lambda text: text[: len(text) // 3], False),
    ],
)
def test_real_files_saved_otherwise_are_never_misread(cases, tmp_path, change, must_be_read):
    for name, files, options, _ in cases:
        copies = [tmp_path / f"{index}.txt" for index in range(len(files))]
        for file, copy in zip(files, copies, strict=True):
            copy.write_bytes(change(file.read_text()).encode())
        try:
            rig = Rig.load(*copies, **options)
        except InputError:
            assert not must_be_read, name
        else:
            true = Rig.load(*files, **options)
            assert (rig.camera, rig.baseline_m, rig.optics) == (true.camera, true.baseline_m, true.optics), name


@pytest.mark.parametrize("suffix", [".xml", ".yml"])
def test_what_opencv_itself_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"stereo{suffix}"), cv2.FILE_STORAGE_WRITE)
    matrix = Camera(500, 501, 320, 240).matrix
    values = {
        "M1": matrix,
        "M2": matrix,
        "D1": np.full(5, 0.01),
        "D2": np.zeros(5),
        "R": np.eye(3),
        "T": np.array([-120.0, 0, 0]),
    }
    for name, value in values.items():
        storage.write(name, np.atleast_2d(value))
    storage.release()
    rig = Rig.load(tmp_path / f"stereo{suffix}", unit="mm")
    assert (rig.baseline_m, rig.camera.fy, rig.optics.left.distortion) == (pytest.approx(0.12), 501, (0.01,) * 5)


def test_a_zeds_modes_are_crops_and_not_scaled_copies(data):
    rig = Rig.load(data / "calibration/zed_conf/a/SN1267.conf")
    assert [rig.for_images(*size).camera.fx for size in ((1280, 720), (1920, 1080))] == [700.357, 1400.71]
    with pytest.raises(InputError, match="--calib-size"):
        rig.for_images(640, 360)
    assert rectification(rig.made_for((1280, 720)).for_images(640, 360)).rig.camera.fx == pytest.approx(350, abs=1)


def test_only_kittis_colour_pair_is_corrected(data, load):
    path = data / "kitti-val" / "calib" / "000001.txt"
    colour = Rig.load(path)
    assert colour.correction_px(np.array([0.0, 610.0])) == pytest.approx([1.19, 0.33], abs=0.01)
    assert not Rig.load(path, grey_pair=True).correction
    larger = load(kitti.write(colour.scaled(1.5, 1.5, (1863, 562))))
    assert larger.correction_px(np.array(915.0)) == pytest.approx(1.5 * 0.33, abs=0.01)


@pytest.mark.parametrize("text", [KITTI, K_TXT, MIDDLEBURY, RIG_FILE])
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
        ("", "no calibration that"),
        (KITTI.splitlines()[0], "no P3"),
        (KITTI[:-8], "should hold 12"),
        (KITTI.replace("-350", "350"), "swapped"),
        (KITTI.replace("-350", "nan"), "finite"),
        (KITTI.replace("-350", "-350,5"), "decimal"),
        (KITTI + KITTI.replace("700", "710"), "twice"),
        (KITTI.encode("utf-16"), "UTF-8"),
        (K_TXT.replace("0.5", "120"), "--unit"),
        (K_TXT.replace("0.5", ""), "baseline"),
        ("roadsight_rig: 2", "newer"),
        (RIG_FILE + "baseline: 1", "'baseline' means nothing"),
        (RIG_FILE + "baseline_m: 1", "twice"),
        pytest.param("a: " + "[" * 5000, "nested", id="deep"),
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
