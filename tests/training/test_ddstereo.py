import json
import pickle
import zipfile
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from roadsight import InputError, Pipeline
from roadsight.geometry.overlap import iou_2d, iou_bev_and_3d
from roadsight.perception.paper_detector import HEADING_BINS, PaperDetector
from roadsight.synthetic.demo import RIG
from roadsight.training.data.frames import object_frames
from roadsight.training.data.whole_pairs import WholePairs, flipped
from roadsight.training.models import build
from roadsight.training.networks.deformable import DeformableAttention, Memory
from roadsight.training.networks.depth_map import BINS, bin_depths, bin_of
from roadsight.training.networks.matcher import as_maps, as_rows, correlation
from roadsight.training.presets import DDStereoPreset, load_preset
from roadsight.training.set_loss import set_loss

PLAIN = {"flip": 0, "crop": 0, "mix": 0, "photometric": 0}


def test_the_preset_has_the_papers_size(cli):
    status, out, _ = cli("model", "info", "ddstereo", "--json")
    assert status == 0
    assert json.loads(out)["parameters"] == pytest.approx(19.6e6, rel=0.05)
    assert json.loads(out)["gmac"] == pytest.approx(62.65, rel=0.05)


def test_what_info_prints_is_a_preset(cli, tiny, tmp_path):
    (tmp_path / "again.yaml").write_text(cli("model", "info", tiny)[1])
    assert load_preset(tmp_path / "again.yaml") == load_preset(tiny)


def test_correlation_starts_at_no_disparity():
    left, right = torch.randn(2, 1, 5, 3, 21, generator=torch.Generator().manual_seed(0))
    expected = [(left * torch.nn.functional.pad(right, (step, 0))[..., :21]).sum(1) for step in range(6)]
    assert torch.allclose(
        as_maps(correlation(as_rows(left), as_rows(right), 6, past=0), 1).flip(1), torch.stack(expected, 1), atol=1e-5
    )


@torch.no_grad()
def test_deformable_attention_equals_its_definition():
    torch.manual_seed(0)
    attention, shapes = DeformableAttention(16), [(8, 12), (4, 6), (2, 3)]
    attention.weights.output.weight.normal_()
    tokens, query, centre, step = (
        torch.randn(1, 126, 16),
        torch.randn(1, 1, 16),
        torch.rand(1, 1, 2),
        torch.rand(1, 1, 3, 2) / 9,
    )
    offsets, weights = (
        attention.offsets(query).view(8, 3, 4, 2),
        attention.weights(query).view(8, 12).softmax(1).view(8, 3, 4),
    )
    maps = [
        part.view(*shape, 8, 2)
        for part, shape in zip(attention.value(tokens)[0].split([96, 24, 6]), shapes, strict=True)
    ]
    read = torch.zeros(8, 2)
    for head, level, point in np.ndindex(8, 3, 4):
        u, v = (centre[0, 0] + offsets[head, level, point] * step[0, 0, level]) * torch.tensor(
            shapes[level][::-1]
        ) - 0.5
        rows, columns = (
            (1 - (torch.arange(side) - at).abs()).relu() for side, at in zip(shapes[level], (v, u), strict=True)
        )
        read[head] += weights[head, level, point] * torch.einsum("r,c,rcx->x", rows, columns, maps[level][:, :, head])
    assert torch.allclose(
        attention(query, centre, step, Memory(tokens, shapes))[0, 0], attention.merge(read.flatten()), atol=1e-5
    )


def test_depth_bins_widen_evenly_and_hold_their_own_middles():
    depths = bin_depths(60, "cpu")
    assert bin_of(depths, 60).tolist() == list(range(BINS + 1))
    assert np.allclose(np.diff(depths[:-1], 2), 120 / (80 * 81), atol=1e-4)


def test_targets_given_back_as_answers_are_the_labels(pairs, street):
    preset = DDStereoPreset(**PLAIN)
    _, truth = WholePairs(object_frames(pairs)[:1], preset).draw(0, range(1)).tensors
    logits = 20 * np.eye(4)[truth.classes] - 10
    heading = np.hstack([np.eye(HEADING_BINS)[[0] * len(logits)], np.tile(truth.alpha[:, None], HEADING_BINS)])
    answers = (
        np.full((len(logits), 1), 10),
        logits,
        truth.boxes,
        truth.size,
        heading,
        np.column_stack([truth.depth, 0 * truth.depth]),
    )
    found = PaperDetector(asdict(preset)).boxes([np.asarray(x)[None] for x in answers], RIG)
    assert len(found) == len(logits) >= 6
    assert "unknown" in found.label
    overlap = iou_bev_and_3d(found, street.boxes)[1]
    assert overlap.max(1).min() > 0.98
    assert found.label.tolist() == street.boxes.label[overlap.argmax(1)].tolist()
    assert iou_2d(found.box2d, street.boxes.box2d).max(1).min() > 0.95


def test_a_flipped_pair_shows_its_labels_at_their_disparity(street):
    cars = street.boxes[street.boxes.label == "car"]
    (left, right), boxes, camera = flipped(np.stack([street.left, street.right]), cars, RIG.camera, RIG.baseline_m)
    scene = Pipeline(replace(RIG, camera=camera))(left, right)
    near = boxes[boxes.center[:, 2] < 30]
    assert len(near) >= 3
    assert np.median(iou_bev_and_3d(near, scene.objects)[1].max(1)) > 0.6
    assert np.median(iou_2d(near.box2d, scene.objects.box2d).max(1)) > 0.85


@pytest.mark.parametrize(
    "change",
    [{}, {"queries": "parallel"}, {"queries": "independent"}, {"decoders": 1}, {"depth": "averaged"},
     {"disparity_loss": 0}, {"depth_map_loss": 0}, {"correlation_steps": (6, 4, 4, 4)}],
    ids=str,
)  # fmt: skip
def test_every_weight_of_every_ablation_learns(change, tiny, pairs):
    preset = replace(load_preset(tiny), rig=(150, 170, 0.54), **change)
    model, (views, truth) = build(preset), WholePairs(object_frames(pairs), preset).draw(0, range(2)).tensors
    losses = set_loss(model(views), truth, preset)
    sum(losses.values()).backward()
    assert ("disparity" in losses, "depth map" in losses) == (preset.disparity_loss > 0, preset.depth_map_loss > 0)
    assert [
        name for name, x in model.named_parameters() if x.requires_grad and (x.grad is None or not x.grad.any())
    ] == []


@pytest.mark.parametrize(("kind", "expected"), [("mnpf", 0.8 - 0.25), ("msp", 0.8 - 1 / 3), ("maxlogit", 0.8697)])
def test_anomaly_scores(kind, expected):
    logits = np.log([[1 / 3, 1 / 6, 1 / 6, 1 / 3]])
    answers = np.log([[4.0]]), logits, np.full((1, 6), 0.2), np.ones((1, 3)), np.zeros((1, 24)), np.array([[10.0, 0]])
    found = PaperDetector(asdict(DDStereoPreset(anomaly=kind))).boxes([x[None] for x in answers], RIG)
    assert found.label.tolist() == ["unknown", "car"]
    assert found.anomaly[0] == pytest.approx(expected, abs=1e-4)


def test_from_labels_to_a_file_that_runs_on_its_rig_alone(cli, tiny, pairs, tmp_path, street):
    (preset := tmp_path / "open.yaml").write_text(tiny.read_text() + "extra_share: 0.5\nthreshold: 0.001\n")
    (tmp_path / "val.txt").write_text("000001\r\n")
    assert cli("insert", pairs, "--out", tmp_path / "extra", "--copies", 2)[0] == 0
    run = ("train", pairs, "--preset", preset, "--extra", tmp_path / "extra", "--val-split", tmp_path / "val.txt")
    status, out, _ = cli(*run, "--out", tmp_path / "run")
    assert (status, out.strip()) == (0, str(model := tmp_path / "run" / "tiny.onnx"))
    assert "Car AP3D 0.7" in (tmp_path / "run" / "tiny.csv").read_text()
    assert cv2.imread(str(tmp_path / "run" / "tiny.png")).shape[1] > 1000
    info = [json.loads(cli("model", "info", source, "--json")[1]) for source in (model, tmp_path / "run")]
    assert info[0] == info[1]
    assert info[0]["preset"]["rig"][2] == pytest.approx(RIG.baseline_m)

    assert cli("run", pairs, "--model", model, "--out", tmp_path / "out", "--save", "objects,kitti-server")[0] == 0
    first = json.loads((tmp_path / "out" / "objects.jsonl").read_text().splitlines()[0])
    assert first["clear_ahead"] == pytest.approx(Pipeline(RIG)(street.left, street.right).clear_ahead, abs=0.1)
    with zipfile.ZipFile(tmp_path / "out" / "kitti-server.zip") as archive:
        assert archive.namelist() == ["000000.txt", "000001.txt"]
        lines = [line.split() for line in archive.read("000000.txt").decode().splitlines()]
    assert {(line[0], len(line)) for line in lines} == {("Car", 16), ("Pedestrian", 16), ("Cyclist", 16)}
    with pytest.raises(InputError, match=r"one rectified rig.*baseline of 0\.300 m"):
        Pipeline(replace(RIG, baseline_m=0.3), model=model)(street.left, street.right)


def test_a_pickle_is_never_loaded(cli, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for name in ("theirs.pt", "theirs.safetensors", "theirs.onnx"):
        (tmp_path / name).write_bytes(pickle.dumps(Marker()))
        status, _, said = cli("model", "export", tmp_path / name, tmp_path / "out.onnx")
        assert (status, name in said) == (2, True)
    assert not (tmp_path / "ran").exists()
