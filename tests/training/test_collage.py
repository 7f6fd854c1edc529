"""A white person, 40 by 100 px, in a black frame."""

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from roadsight.sources.labels import parse_labels
from roadsight.synthetic.demo import RIG
from roadsight.training.data import cutouts
from roadsight.training.data.collage import Collage
from roadsight.training.data.frames import Frame
from roadsight.training.data.mannequins import mannequin
from roadsight.training.detection_loss import IGNORED

LABEL = "Pedestrian 0 0 0 300 100 339 199 1.8 0.6 0.8 -5 1.6 13 0"


def frame_of(image, folder):
    cv2.imwrite(str(path := folder / "a.png"), image)
    return Frame("a", path, path, path, path, RIG, parse_labels([LABEL]).boxes, lines=(LABEL,))


@pytest.fixture
def person(tmp_path):
    image = np.zeros((375, 1242, 3), np.uint8)
    image[100:200, 300:340] = 255
    frame, pixels = frame_of(image, tmp_path), image[90:210, 280:350]
    return cutouts.Cutout(RIG.camera, frame.boxes, np.dstack([pixels, pixels[..., 0]]), np.array([280, 90]))


def with_a_car():
    car = np.array([0]), np.array([[80.0, 40, 100, 75]]), np.zeros((1, 11))
    return Collage(np.zeros((128, 224, 3), np.uint8), car, ["car", "pedestrian"])


def test_a_pasted_person_is_where_the_new_target_says(person, rng):
    for _ in range(10):
        collage, u, top, tall = with_a_car(), *rng.uniform((130, 5, 25), (190, 20, 100))
        box = collage.paste(person, u, top, tall, rng)
        assert collage.kinds.tolist() == [0, 1]
        assert box == pytest.approx([u - 0.2 * tall, top, u + 0.2 * tall, top + tall], abs=0.5)
        for shown in (collage.image[..., 0] > 40, collage.seen[1] > 0.5):
            rows, columns = np.nonzero(shown)
            assert collage.boxes[1] == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=1.5)
        assert collage.boxes[1] == pytest.approx(box, abs=1)


def test_a_post_takes_from_the_silhouette_and_leaves_the_box(person, rng):
    collage = with_a_car()
    collage.paste(person, 160, 10, 99, rng)
    box = collage.boxes[1].copy()
    collage.post(160, -1, 110, 10, rng)
    assert collage.seen[1].sum() == pytest.approx(30 * 100, rel=0.03)
    assert collage.kinds.tolist() == [0, 1]
    assert (collage.boxes[1] == box).all()


def test_what_is_all_but_hidden_is_no_longer_a_target(person, rng):
    collage = with_a_car()
    collage.paste(person, 90, 10, 99, rng)
    assert collage.kinds.tolist() == [IGNORED, 1]


@pytest.mark.parametrize(("label", "slack"), [("pedestrian", 0.03), ("cyclist", 0.25)])
def test_a_rendered_person_fills_their_box_and_their_size_tells_their_range(label, slack, rng):
    for _ in range(8):
        thing = mannequin(label, rng)
        (box,), (rows, columns) = thing.box, np.nonzero(thing.pixels[..., 3] > 60)
        tall, shown = box.box2d[3] - box.box2d[1], np.array([columns.min(), rows.min(), columns.max(), rows.max()])
        gaps = (shown - box.box2d) * (1, 1, -1, -1) / tall
        assert gaps.min() > -0.02
        assert gaps.max() < slack
        assert thing.camera.fy * box.size[2] / tall == pytest.approx(box.center[2], abs=1.1)


def test_a_thing_is_cut_out_along_its_edge_and_only_once(tmp_path, rng, monkeypatch):
    truth = cv2.ellipse(np.zeros((375, 1242), np.uint8), (320, 150), (20, 50), 0, 0, 360, 1, -1) > 0
    image = np.where(truth[..., None], (40, 60, 200), 130) + rng.integers(0, 20, (375, 1242, 3))
    frame = frame_of(image.astype(np.uint8), tmp_path)
    (first,) = cutouts.cut_out([(frame, frame.boxes)], tmp_path / "cut")
    (left, top), found = first.corner, first.pixels[..., 3] > 127
    wanted = truth[top : top + found.shape[0], left : left + found.shape[1]]
    assert np.sum(found & wanted) > 0.9 * np.sum(found | wanted)
    monkeypatch.delattr(cutouts, "silhouettes")
    assert (cutouts.cut_out([(frame, frame.boxes)], tmp_path / "cut")[0].pixels == first.pixels).all()
