import json
import shutil

import cv2
import numpy as np
import pytest

from roadsight.sources.disparity_files import read_disparity
from roadsight.sources.labels import read_labels

EVERYTHING = "objects,picture,cloud,clean-cloud,disparity,kitti"


@pytest.fixture
def folder(street, street_folder, tmp_path, monkeypatch):
    shutil.copytree(street_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def records(out):
    return [json.loads(line) for line in (out / "objects.jsonl").read_text().splitlines()]


def files(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_all_six_outputs_hold_the_scene(cli, folder, scene):
    trimesh = pytest.importorskip("trimesh")
    out = folder / "out"
    assert (
        cli("run", "left/street.png", "right/street.png", "--calib", "calib.txt", "--out", out, "--save", EVERYTHING)[0]
        == 0
    )
    (record,) = records(out)
    assert list(record) == ["frame", "status", "clear_ahead", "objects"]
    assert list(record["objects"][0]) == ["label", "score", "anomaly", "center", "size", "yaw", "box2d"]
    assert np.allclose([box["center"] for box in record["objects"]], scene.objects.center, atol=1e-3)
    assert np.allclose(read_labels(out / "kitti/street.txt").boxes.center, scene.candidates.center, atol=2e-3)
    assert np.array_equal(read_disparity(out / "disparity/street.pfm"), scene.disparity)
    assert cv2.imread(str(out / "picture/street.jpg")).shape[0] > 2 * 375
    for name, cloud in (("cloud", scene.cloud()), ("clean-cloud", scene.cloud(clean=True))):
        opened = trimesh.load(out / name / "street.ply")
        assert np.allclose(opened.vertices, cloud.points)
        assert np.array_equal(opened.colors[:, :3], cloud.colors)


def test_demo(cli, tmp_path):
    status, out, _ = cli("demo", "--out", tmp_path, "--json")
    assert (status, json.loads(out)["written"]) == (0, 1)
    assert {box["label"] for box in records(tmp_path)[0]["objects"]} == {"car", "unknown"}


def test_bad_frames_cost_only_themselves(cli, folder):
    left, right = ((folder / side / "street.png").read_bytes() for side in ("left", "right"))
    black = cv2.imencode(".png", np.zeros((375, 1242), np.uint8))[1].tobytes()
    for name, views in {"a": (left, right[:9000]), "b": (left,), "c": (right, left), "d [red]": (left, black)}.items():
        for side, content in zip(("left", "right"), views, strict=False):
            (folder / side / f"{name}.png").write_bytes(content)
    status, _, err = cli("run", ".", "--out", "out")
    assert status == 1
    assert all(cause in err for cause in ("broken", "right view is missing", "swapped"))
    assert [(x["frame"], x["status"]) for x in records(folder / "out")] == [("d [red]", "blind"), ("street", "ok")]
    assert set(files(folder / "out")) == {"objects.jsonl", "picture/d [red].jpg", "picture/street.jpg"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("left/street.png nowhere.png", "nowhere.png: no such file"),
        ("left/street.png calib.txt", "calib.txt: the image is broken"),
        ("right/street.png left/street.png", "swapped"),
        ("left/street.png", "right view"),
        (". --frame-rate 0", "frame rate"),
        ("left right --calib nowhere.txt", "nowhere.txt: no such file"),
        (". --calib label_2/street.txt", "no calibration that"),
        (". --save objects,film", "'film' is not an output"),
        (". --corridor wide", "--corridor takes"),
        (". --model calib.txt", "not a model"),
        (". --stereo magic", "builtin, sgbm"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_old_results_alone(cli, folder, arguments, cause):
    (folder / "out").mkdir()
    (folder / "out" / "objects.jsonl").write_bytes(b"old")
    status, out, err = cli("run", *arguments.split(), "--out", "out")
    assert (status, out) == (2, "")
    assert cause in err
    assert files(folder / "out") == {"objects.jsonl": b"old"}


def test_one_pair_gets_a_cloud_by_default(cli, folder):
    cli("run", ".", "--out", "out")
    assert set(files(folder / "out")) == {"objects.jsonl", "picture/street.jpg", "cloud/street.ply"}


def test_an_output_folder_that_is_a_file(cli, folder):
    status, _, err = cli("run", ".", "--out", "calib.txt")
    assert status == 2
    assert "calib.txt" in err
