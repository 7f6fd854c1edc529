import shutil

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from roadsight import Pipeline
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.synthetic.demo import RIG
from roadsight.training import export
from roadsight.training.data.corpus import Corpus
from roadsight.training.recipe import Recipe


def test_the_recipe_goes_on_from_the_shipped_model(tmp_path, street, street_folder):
    root = tmp_path / "data"
    sources = {
        "image_2": "left/street.png",
        "image_3": "right/street.png",
        "calib": "calib.txt",
        "label_2": "label_2/street.txt",
    }
    copies = {
        f"{part}/{kind}/{part}.{source[-3:]}": source
        for part in ("left-train", "stereo")
        for kind, source in sources.items()
    }
    copies |= {f"kitti2012/image_{n}/{name}.png": sources[f"image_{n + 2}"] for n in (0, 1) for name in "ab"}
    for target, source in copies.items():
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(street_folder / source, root / target)
    for empty in ("tracking", "road", "kitti2012/disp_noc"):
        (root / empty).mkdir()
    cv2.imwrite(str(root / "kitti2012/disp_noc/b.png"), (256 * RIG.disparity_at(street.depth)).astype(np.uint16))
    (root / "drives.tsv").write_text("id\tdrive\tframe\n")
    (tmp_path / "run").mkdir()
    shutil.copy(BUILTIN, tmp_path / "run" / "labeller.onnx")

    path = Recipe(Corpus(root), None, tmp_path / "run", BUILTIN, effort=0, streets=1).run()
    before, after = export.load(BUILTIN).state_dict(), export.load(path).state_dict()
    changed = {
        name.split(".")[0] for name in before if name.endswith("weight") and not torch.equal(before[name], after[name])
    }
    assert changed == {"matcher", "appearance", "inspector", "foreground", "fitter"}
    assert len(ModelFile(path).ranges) == len(ModelFile().ranges)
    assert np.sum(Pipeline(RIG, model=path)(street.left, street.right).objects.label == "car") >= 5
