import shutil

import numpy as np
import pytest
import trimesh

torch = pytest.importorskip("torch")

from roadsight import Pipeline
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.synthetic.demo import RIG
from roadsight.training import export
from roadsight.training.data.frames import find_frames
from roadsight.training.data.labelled import Data
from roadsight.training.fine_tuning import with_classes
from roadsight.training.models import example_inputs

CAR = "Car 0 0 0 100 100 200 200 1.5 1.6 3.9 0 1.6 20 0"


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("label_2/000001.txt", f"{CAR}\n\n{CAR[:-2]}\n", "000001.txt: line 3 should be"),
        ("label_2/000001.txt", f"{CAR}\n{CAR.replace('20 0', 'nan 0')}", "000001.txt: line 2"),
        ("label_2/000001.txt", f"# a note\n{CAR.replace('1.5', '-1')}", "000001.txt: line 2 needs a 3D box"),
        ("label_2/000001.txt", None, "000001.txt: there is no such file"),
        ("image_3/000001.png", None, "image_3/000001.png: there is no such file"),
        ("image_3/000001.png", "text", "image_3/000001.png: the image is broken"),
        ("split.txt", "000000\n000009\n", "split.txt: line 2 names '000009'"),
        ("val.txt", "000000", "both for training and for validation"),
        ("preset.yaml", "base: ddstereo\nepoch: 3", "line 2, epoch: there is no such setting"),
        ("preset.yaml", "base: ddstereo\n\nsize: [100, 64]", "line 3, size[0]: input should be a multiple of 16"),
        ("preset.yaml", "width: 64", "base: name the preset"),
        ("preset.yaml", "base: ddstereo-open", "--extra"),
    ],
)
def test_bad_data_is_refused_before_training(file, content, words, cli, own_pairs, tiny, tmp_path):
    shutil.copy(tiny, own_pairs / "preset.yaml")
    (own_pairs / "split.txt").write_text("000000\n000001\n")
    (own_pairs / file).unlink() if content is None else (own_pairs / file).write_text(content)
    options = ["--preset", own_pairs / "preset.yaml", "--split", own_pairs / "split.txt", "--out", tmp_path / "run"]
    status, _, said = cli("train", own_pairs, *options, *["--val-split", own_pairs / file] * (file == "val.txt"))
    assert status == 2
    assert words in said
    assert not (tmp_path / "run").exists()


def test_the_tracking_layout_with_a_split_by_sequence(pairs, tmp_path):
    for sequence in ("0000", "0001"):
        for own, other in (("image_2", "image_02"), ("image_3", "image_03")):
            shutil.copytree(pairs / own, tmp_path / "training" / other / sequence)
        for folder, text in (
            ("calib", (pairs / "calib/000000.txt").read_text()),
            ("label_02", f"1 0 {CAR}\n1 1 {CAR}\n"),
        ):
            (tmp_path / "training" / folder).mkdir(exist_ok=True)
            (tmp_path / "training" / folder / f"{sequence}.txt").write_text(text)
    (tmp_path / "val.txt").write_text("0001\n")
    train, _, val = Data([tmp_path], val_split=tmp_path / "val.txt").frames()
    assert [(frame.name, len(frame.boxes)) for frame in train] == [("0000_000000", 0), ("0000_000001", 2)]
    assert [frame.name for frame in val] == ["0001_000000", "0001_000001"]


def test_copies_of_validation_frames_stay_out_of_training(cli, pairs, tmp_path):
    (tmp_path / "val.txt").write_text("000001")
    cli("insert", pairs, "--out", tmp_path / "extra")
    _, extra, _ = Data([pairs], val_split=tmp_path / "val.txt", extra=[tmp_path / "extra"]).frames()
    assert [frame.name for frame in extra] == ["000000+0"]


@torch.no_grad()
def test_new_classes_leave_the_old_answers_as_they_were():
    old = export.load(BUILTIN).eval()
    new = with_classes(old, ["cone", "Cyclist", "car"]).eval()
    assert new.preset.classes == ("cone", "cyclist", "car", "unknown")
    inputs = example_inputs(old)["decode"]
    assert torch.allclose(new.look(*example_inputs(old)["look"])[1], inputs[1][:, [5, 4, 0, 5, 6, 7, 8, 9]], atol=1e-4)
    cells, boxes = torch.tensor([[100]]), torch.tensor([[[40.0, 20, 90, 60]]])
    before, after = (model.appearance.decoder(inputs[0], cells, boxes)[-1] for model in (old, new))
    assert torch.allclose(after.logits, before.logits[..., [5, 4, 0, 5]], atol=1e-4)
    assert torch.allclose(after.attributes[..., 14:17], before.attributes[..., 8:11], atol=1e-4)


def test_a_mesh_becomes_a_class_and_unlabelled_cars_stay_cars(cli, own_pairs, tmp_path, street):
    for labels in (own_pairs / "label_2").iterdir():
        labels.write_text("")
    cone = trimesh.creation.cone(20, 70).apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    cone.export(tmp_path / "cone.obj")
    insert = ("insert", own_pairs, "--meshes", tmp_path / "cone.obj", "--label", "Cone", "--out", tmp_path / "cones")
    assert "--height" in cli(*insert)[2]
    assert cli(*insert, "--height", "70cm")[0] == 0
    placed = find_frames(tmp_path / "cones")[0].boxes
    assert set(placed.label) == {"cone"}
    assert np.allclose(placed.size[:, 2], 0.7, atol=0.08)

    status, out, _ = cli("train", tmp_path / "cones", "--val", own_pairs, "--effort", 0.02, "--out", tmp_path / "run")
    assert status == 0
    file = ModelFile(tmp_path / "run" / "compact.onnx")
    assert file.preset["classes"] == ["car", "van", "truck", "pedestrian", "cyclist", "cone", "unknown"]
    assert sorted(file.ranges.values()) == sorted(ModelFile().ranges.values())
    assert np.sum(Pipeline(RIG, model=out.strip())(street.left, street.right).objects.label == "car") >= 5
