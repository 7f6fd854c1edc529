"""Graphs with YOLO11's signature and known answers. tests/yolo checks the same against real exports."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from roadsight import InputError, Pipeline
from roadsight.synthetic.demo import RIG

NAMES = {0: "person", 1: "car", 2: "stop sign", 3: "dog"}
SCALE, TOP = 640 / 1242, 223  # of the street in a 640×640 letterbox


def write_yolo(path, things, nms=False, masks=True, **metadata):
    """`things` are (class, score, box in the street's pixels). Each mask is the lower half of its box."""
    boxes = np.array([box for _, _, box in things], float).reshape(-1, 4) * SCALE + (0, TOP, 0, TOP)
    kinds, scores = np.array([thing[:2] for thing in things]).reshape(-1, 2).T
    prototypes = np.zeros((1, 32, 160, 160))
    prototypes[0, 0], prototypes[0, 1] = 4 * np.arange(160)[:, None] + 2, 1
    coefficients = np.pad(np.column_stack([np.ones(len(boxes)), -boxes[:, 1::2].mean(1)]), ((0, 0), (0, 30)))[
        :, : 32 * masks
    ]
    if nms:
        table = np.pad(np.column_stack([boxes, scores, kinds, coefficients]), ((0, 300 - len(boxes)), (0, 0)))
    else:
        rows = [
            (boxes[:, :2] + boxes[:, 2:]) / 2,
            boxes[:, 2:] - boxes[:, :2],
            np.eye(4)[kinds.astype(int)] * scores[:, None],
        ]
        table = np.hstack([*rows, coefficients])
        table = np.pad(np.vstack([table, table * ([1] * 4 + [0.9] * (table.shape[1] - 4))]), ((0, 100), (0, 0))).T
    nodes = [
        helper.make_node("ReduceMin", ["images"], ["least"], keepdims=0),
        helper.make_node("Sub", ["least", "least"], ["zero"]),
    ]
    outputs = [table[None], prototypes][: 1 + masks]
    nodes += [helper.make_node("Add", ["zero", f"value{i}"], [f"output{i}"]) for i in range(len(outputs))]
    graph = helper.make_graph(
        nodes,
        "yolo",
        [helper.make_tensor_value_info("images", 1, (1, 3, 640, 640))],
        [helper.make_tensor_value_info(f"output{i}", 1, x.shape) for i, x in enumerate(outputs)],
        [numpy_helper.from_array(x.astype("f"), f"value{i}") for i, x in enumerate(outputs)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    own = {
        "task": "segment" if masks else "detect",
        "names": NAMES,
        "imgsz": [640, 640],
        "end2end": False,
        "args": {"nms": nms},
    }
    helper.set_model_props(model, {key: str(value) for key, value in (own | metadata).items()})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("nms", "masks"), [(False, True), (True, True), (False, False), (True, False)])
def test_boxes_and_masks_come_back_in_the_images_pixels(nms, masks, tmp_path, street):
    file = write_yolo(tmp_path / "y.onnx", [(2, 0.9, (100, 40, 300, 240)), (0, 0.1, (0, 0, 50, 50))], nms, masks)
    found = Pipeline(model=None, stereo="sgbm", segmenter=file).parts.segmenter(street.left)
    assert found.label.tolist() == ["stop_sign"]
    assert found.box2d[0] + 0.5 == pytest.approx((100, 40, 300, 240), abs=0.3)
    assert found.masks[0].pixels.sum() == pytest.approx(200 * (100 if masks else 200), rel=0.015)
    assert found.masks[0].pixels[-1].all()


def test_its_things_get_depth_and_those_that_move_leave_the_clean_cloud(tmp_path, street, scene):
    chair, car = street.boxes[street.boxes.label == "unknown"][0], street.boxes[street.boxes.label == "car"][2]
    wall = (1100, 20, 1200, 120)
    file = write_yolo(
        tmp_path / "y.onnx", [(3, 0.8, chair.box2d), (1, 0.9, car.box2d), (0, 0.7, wall), (2, 0.7, (20, 20, 120, 120))]
    )
    both = Pipeline(RIG, segmenter=file)(street.left, street.right)
    assert sorted(both.objects.label) == ["car"] * np.sum(scene.objects.label == "car") + [
        "dog",
        "pedestrian",
        "stop_sign",
    ]
    assert both.objects[both.objects.label == "dog"][0].center == pytest.approx(chair.center, abs=0.4)
    added = both.objects[both.objects.label == "pedestrian"][0]
    assert np.linalg.norm(added.center) - added.size[0] / 2 == pytest.approx(
        np.linalg.norm(RIG.camera.unproject(1150, 70, np.median(street.depth[70:120, 1100:1200]))), rel=0.07
    )

    def points(scene, left, top, right, bottom):
        pixels = RIG.camera.project(scene.cloud(clean=True).points)
        return np.sum(((pixels > (left, top)) & (pixels < (right, bottom))).all(1))

    assert points(both, 1100, 70, 1200, 120) == 0 < points(scene, 1100, 70, 1200, 120)
    assert points(both, 20, 70, 120, 120) == points(scene, 20, 70, 120, 120) > 0
    assert points(both, *chair.box2d) < 0.2 * points(scene, *chair.box2d)
    assert points(Pipeline(RIG, segmenter=file, keep=["Dog"])(street.left, street.right), *chair.box2d) == points(
        scene, *chair.box2d
    )


def test_other_files_are_refused_by_name(tmp_path, street):
    (tmp_path / "weights.pt").write_bytes(b"PK\x03\x04 a zip")
    yolo, pose = write_yolo(tmp_path / "y.onnx", []), write_yolo(tmp_path / "pose.onnx", [], task="pose")
    for settings, words in (
        ({"segmenter": tmp_path / "weights.pt"}, "weights.pt: this is not an ONNX model"),
        ({"stereo": tmp_path / "weights.pt"}, "weights.pt: this is not an ONNX model"),
        ({"stereo": tmp_path / "absent.onnx"}, "absent.onnx: no such file"),
        ({"stereo": "hf:owner/name"}, "hf:OWNER/NAME/FILE"),
        ({"stereo": yolo}, r"y.onnx: a stereo model takes a left and a right.*images float32\[1, 3, 640, 640\]"),
        ({"segmenter": pose}, "pose.onnx: .*'detect' or 'segment'.*the task 'pose'"),
        (
            {"segmenter": write_yolo(tmp_path / "bare.onnx", [], names="os.system('x')")},
            "none of Ultralytics' metadata",
        ),
        ({"segmenter": write_yolo(tmp_path / "few.onnx", [], names={0: "a"})}, r"should hold 37 .* is \[40, 100\]"),
    ):
        with pytest.raises(InputError, match=words):
            Pipeline(RIG, **settings)(street.left, street.right)
    assert len(Pipeline(RIG, segmenter=yolo)(street.left, street.right).segments.label) == 0
