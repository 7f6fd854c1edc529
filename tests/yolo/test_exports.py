"""Ultralytics' own exports of models that it trained here on rendered streets, against its own predictor.

`./dev yolo` runs these. They need a PyTorch of several gigabytes, and minutes of training.
"""

import importlib.util
import os
import shutil

import cv2
import matplotlib.font_manager
import numpy as np
import pytest

if not importlib.util.find_spec("ultralytics"):
    pytest.skip("Ultralytics is not installed; `./dev yolo` runs these", allow_module_level=True)

from roadsight import Pipeline
from roadsight.geometry.overlap import iou_2d
from roadsight.synthetic.demo import POSE, RIG
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.render import Stage
from roadsight.synthetic.street import Street

SMALL = RIG.scaled(0.4, 0.4, (497, 150))
NAMES = ("car", "van", "truck", "unknown")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolo")
    for part in ("images", "labels", "config/Ultralytics"):
        (folder / part).mkdir(parents=True)
    for index in range(24):
        street = Street.random(rng := np.random.default_rng(index))
        meshes = [actor.mesh for actor in street.actors]
        pair = Stage(Mesh.join([*meshes, street.scenery]), street.light).pair(SMALL, POSE, rng)
        owner = np.searchsorted(np.cumsum([len(mesh.corners) for mesh in meshes]), pair.faces, "right")
        lines = []
        for number, actor in enumerate(street.actors):
            if (mask := (owner == number) & (pair.faces >= 0)).sum() > 150:
                outline = max(
                    cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len
                )
                lines.append(f"{NAMES.index(actor.label)} {' '.join(map(str, (outline / SMALL.size).ravel()))}\n")
        cv2.imwrite(str(folder / "images" / f"{index}.png"), pair.left[..., ::-1])
        (folder / "labels" / f"{index}.txt").write_text("".join(lines))
    (folder / "data.yaml").write_text(f"path: {folder}\ntrain: images\nval: images\nnames: {list(NAMES)}\n")
    # Otherwise it reports usage, installs packages and fetches a font.
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder / "config"))
    shutil.copy(matplotlib.font_manager.findfont("DejaVu Sans"), folder / "config/Ultralytics/Arial.ttf")
    return folder


@pytest.fixture(scope="module", params=["yolo11n-seg", "yolo11n"])
def weights(request, folder):
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    model = YOLO(f"{request.param}.yaml")
    model.train(
        data=folder / "data.yaml", epochs=50, imgsz=320, batch=4, nbs=4, rect=True, mosaic=0, scale=0.1,
        warmup_epochs=0, optimizer="AdamW", lr0=0.002, workers=0, amp=False, plots=False, val=False, pretrained=False,
        project=folder,
    )  # fmt: skip
    return model.trainer.last


@pytest.mark.parametrize("options", [{}, {"nms": True}, {"dynamic": True}], ids=str)
def test_the_same_boxes_and_masks_as_its_predictor(weights, options, folder):
    from ultralytics import YOLO

    file = YOLO(weights).export(format="onnx", imgsz=320, **options)
    theirs, ours = YOLO(file), Pipeline(model=None, stereo="sgbm", segmenter=file).parts.segmenter
    boxes, masks = [], []
    for path in sorted((folder / "images").iterdir()):
        image = cv2.resize(cv2.imread(str(path)), RIG.size)
        (expected,), found = theirs(image, imgsz=320, retina_masks=True, verbose=False), ours(image[..., ::-1])
        assert len(found.label) == len(expected.boxes)
        for index, box in enumerate(expected.boxes.data.numpy()):
            own = (iou_2d(box[None, :4], found.box2d + 0.5)[0] * (found.label == NAMES[int(box[5])])).argmax()
            assert found.score[own] == pytest.approx(box[4], abs=1e-3)
            boxes.append(np.abs(found.box2d[own] + 0.5 - box[:4]).max())
            if expected.masks is not None:
                (left, top, pixels), mask = found.masks[own], expected.masks.data[index].numpy() > 0
                shared = np.sum(pixels & mask[top : top + len(pixels), left : left + pixels.shape[1]])
                masks.append(shared / (pixels.sum() + mask.sum() - shared))
    print(f"\n{len(boxes)} boxes, at most {max(boxes):.2f} px apart; mask IoU {min(masks, default=np.nan):.4f}")
    assert len(boxes) >= 24
    assert max(boxes) < 0.51
    assert len(masks) == len(boxes) * (theirs.task == "segment")
    assert min(masks, default=1) >= 0.98
