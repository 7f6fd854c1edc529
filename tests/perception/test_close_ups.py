from types import SimpleNamespace

import numpy as np
import pytest

from roadsight.perception import attributes
from roadsight.perception.close_ups import OUTLINE, SIZE, close_up, into_windows, out_of_windows, windows_around
from roadsight.perception.detector import GRID, Detector
from roadsight.runtime.model_file import ModelFile

CAR, PEDESTRIAN, CYCLIST = 0, 3, 4


@pytest.mark.parametrize("scale", [0.6, 1, 3, 9])
def test_a_close_up_shows_a_box_where_its_window_says(scale):
    image = np.full((1200, 1600), 120, np.uint8)
    image[300:480, 700:760] = 255
    box = np.array([[699.5, 299.5, 759.5, 479.5]]) / scale
    window = windows_around(box + 4 / scale)
    rows, columns = np.nonzero(close_up(image, np.diag([scale, scale, 1]), window[0])[..., 0] > 187)
    seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]) / (SIZE * 2) - 0.5
    assert seen == pytest.approx(into_windows(box, window), abs=0.01)
    assert out_of_windows(seen, window) == pytest.approx(box, abs=2 / scale)


def detected(things, inspector_logits, outline=(), filled=False, shift=0, **preset):
    """What the detector makes of (class, chance, left edge) from the left branch, and one answer to every close-up."""
    logits = np.full((1, len(things), 6), -9.0)
    for row, (kind, chance, _) in zip(logits[0], things, strict=True):
        row[kind] = np.log(chance / (1 - chance))
    boxes = np.array([[(left, 40, left + 20, 100) for _, _, left in things]], float)
    mended = np.array([shift - 10, -30, shift + 10, 30]) / (56, 84, 56, 84)
    answers = {
        "decode": [logits, boxes, np.zeros((1, len(things), attributes.attribute_count(6))), 0 * logits + 3, boxes],
        "inspect": [np.tile(part, (4, 1)) for part in (inspector_logits, outline, mended)],
    }

    class Engine:
        model = SimpleNamespace(preset=ModelFile().preset | preset)

        def __call__(self, stage, *_):
            return answers[stage]

    def close_ups(windows):
        return np.zeros((len(windows), *SIZE[::-1], 3), np.uint8), np.full(len(windows), filled)

    maps = [np.zeros((1, 1, 4, 4))]
    return Detector(Engine()).detect(maps, maps, close_ups)


def test_a_close_up_renames_a_person_once_and_leaves_cars_alone():
    found = detected([(CAR, 0.9, 300), (PEDESTRIAN, 0.6, 100), (CYCLIST, 0.3, 101)], (-4, 4))
    assert found.label.tolist() == ["car", "cyclist"]
    assert found.score[0] == pytest.approx(0.9)
    assert found.score[1] > 0.6
    assert found.box2d[1] == pytest.approx((100, 40, 120, 100))


def test_somebody_behind_a_post_is_placed_by_two_close_ups_alone():
    plain, hidden = (detected([(PEDESTRIAN, 0.6, 100)], (4, -4), filled=filled, shift=3) for filled in (False, True))
    assert 100 < plain.box2d[0, 0] < 103
    assert hidden.box2d[0] == pytest.approx((106, 40, 126, 100))
    assert hidden.score == pytest.approx(plain.score)


def test_a_standing_thing_that_is_no_person_stays_an_obstacle():
    found = detected([(PEDESTRIAN, 0.8, 100)], (-6, -6))
    assert not len(found.label)
    assert found.obstacle_anomaly[0] > 0.9


def test_everyone_in_a_crowd_is_inspected():
    found = detected([(PEDESTRIAN, 0.3, 30 * index) for index in range(23)], (4, -4))
    assert len(found.label) == 23
    assert found.score.min() > 0.5


def test_a_model_without_an_inspector_keeps_its_own_scores():
    found = detected([(PEDESTRIAN, 0.8, 100)], (-6, -6), inspector_depths=None)
    assert found.score == pytest.approx([0.8])


def test_an_outline_is_read_in_its_box_and_a_car_has_none():
    outline = np.full(OUTLINE[::-1], -9.0)
    outline[:12, 8:] = 9  # the upper right quarter of the window, and so of the box in its middle
    car, person = detected([(CAR, 0.9, 300), (PEDESTRIAN, 0.6, 100)], (4, -4), outline.ravel()).outline
    rows, columns = np.indices(GRID[::-1])
    assert (car == 1).all()
    assert ((person > 0.5) == ((rows < GRID[1] / 2) & (columns >= GRID[0] / 2)).ravel()).all()


def test_without_outlines_all_of_a_box_counts():
    assert (detected([(PEDESTRIAN, 0.6, 100)], (4, -4)).outline == 1).all()
