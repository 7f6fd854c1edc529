import numpy as np
import pytest

torch = pytest.importorskip("torch")

from roadsight.geometry import Boxes
from roadsight.geometry.overlap import iou_bev_and_3d
from roadsight.perception import attributes
from roadsight.perception.patches import QUALITY, unit_boxes
from roadsight.perception.volume import LEVELS, read_volume
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.synthetic.demo import RIG
from roadsight.training import export
from roadsight.training.data.crops import Crop
from roadsight.training.fitter_loss import soft_overlap
from roadsight.training.matcher_loss import half_size_disparity
from roadsight.training.models import build, example_inputs
from roadsight.training.networks.matcher import as_maps, as_rows, correlation
from roadsight.training.presets import preset_of


def test_correlation_equals_shifting_and_multiplying():
    left, right = torch.randn(2, 2, 5, 3, 21, generator=torch.Generator().manual_seed(0))
    padded = torch.nn.functional.pad(right, (6, 1))
    expected = torch.stack([(left * padded[..., level : level + 21]).sum(1) for level in range(8)], 1)
    assert torch.allclose(as_maps(correlation(as_rows(left), as_rows(right), 8), 2), expected, atol=1e-5)


def test_training_and_inference_read_the_same_disparity(rng):
    logits, blend = rng.normal(0, 3, (6, 7, LEVELS)).astype(np.float32), rng.normal(0, 1, (6, 7, 36)).astype(np.float32)
    trained = half_size_disparity(torch.from_numpy(logits)[None], torch.from_numpy(blend).permute(2, 0, 1)[None])
    assert np.allclose(read_volume(logits, np.exp(blend)), trained[0], atol=1e-3)


def test_the_fitters_soft_overlap_is_near_the_exact_one(rng):
    answers, wanted = rng.normal(0, 0.2, (2, 60, QUALITY))
    blank = np.zeros(60)
    exact = iou_bev_and_3d(*(Boxes(blank, blank, blank, *unit_boxes(x), blank) for x in (answers, wanted)))[1]
    assert np.allclose(soft_overlap(*map(torch.from_numpy, (answers, wanted))), exact.diagonal(), atol=0.03)


def test_a_mirrored_crops_targets_decode_to_the_mirrored_objects(street):
    boxes = street.boxes[street.boxes.label == "car"]
    classes, box2d, wanted = Crop(1.0, 0, 0, 1242, 375, mirrored=True).objects(boxes, RIG.camera, ["car"])
    extent = box2d[:, 2:] - box2d[:, :2]
    wanted[:, attributes.CENTRE] = (wanted[:, attributes.CENTRE] - box2d[:, :2]) / extent - 0.5
    wanted[:, attributes.TALLNESS] = np.log(wanted[:, attributes.TALLNESS] / extent[:, 1])
    looks = attributes.decode(wanted, box2d, classes, boxes.label)
    assert np.allclose(looks.centre_px, RIG.camera.project(boxes.center) * (-1, 1) + (1241, 0))
    assert np.allclose(np.exp(1j * looks.alpha), -np.exp(-1j * boxes.alpha))
    assert np.allclose(looks.size, boxes.size)


def test_a_preset_that_records_no_shapes_has_those_of_the_first_models():
    weights = build(preset_of({"name": "compact"})).state_dict()
    assert weights["fitter.read.0.conv.weight"].shape == (32, 8, 3, 3)
    assert weights["fitter.think.2.weight"].shape == (128, 1024)
    assert weights["appearance.trunk.layer1.0.conv1.weight"].shape == (64, 64, 3, 3)


def test_the_shipped_file_survives_a_trip_through_the_trainer(tmp_path):
    model = export.load(BUILTIN)
    export.export(model, tmp_path / "again.onnx")
    shipped, again = ModelFile(), ModelFile(tmp_path / "again.onnx")
    weights = [
        {t.name: t for t in file.proto.graph.initializer if t.name.startswith("weight:")} for file in (shipped, again)
    ]
    assert weights[0] == weights[1]
    assert {tensor.data_type for tensor in weights[0].values()} == {10}  # float16
    assert BUILTIN.stat().st_size < 40e6

    for file in (shipped, again):
        engine = Engine(file, exact=True)
        for stage, inputs in example_inputs(model, (320, 96), (320, 96)).items():
            with torch.no_grad():
                expected = getattr(model, stage)(*inputs)
            for ours, theirs in zip(engine(stage, *(x.numpy() for x in inputs)), expected, strict=True):
                assert np.allclose(ours, theirs, rtol=0.01, atol=0.01), stage
