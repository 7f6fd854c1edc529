"""What becomes of a detection, given the true 2D box of something rendered."""

from dataclasses import replace

import numpy as np
import pytest

from roadsight import Boxes
from roadsight.perception.attributes import Appearance
from roadsight.perception.canvas import Canvas
from roadsight.perception.detector import Detections
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import match
from roadsight.perception.objects import locate
from roadsight.perception.views import Views
from roadsight.synthetic.demo import POSE, RIG, demo_street
from roadsight.synthetic.mesh import Material, Mesh, block
from roadsight.synthetic.street import Actor

CANVAS, PAINT = Canvas(RIG.camera, RIG.size, np.eye(3)), Material(0.3, 0.4, 0.3, 0.5, 0.2)


def seen(pipeline, rng, width, height, *others):
    """A block, a metre deep and 20 m ahead: its box, and the match."""
    thing = Actor("unknown", block((-width / 2, width / 2), (0, height), (-0.5, 0.5), PAINT), 1.5, 20, 0)
    street = demo_street()
    view = replace(street, scenery=Mesh.join([street.scenery, *others]), actors=[thing]).render(RIG, POSE, rng)
    views = Views.of(view.left, view.right, RIG)
    truth = Boxes.of([thing.box(RIG.camera, RIG.size, POSE)])
    return truth, match(views, pipeline.parts.matcher, find_landmarks(views))


@pytest.mark.parametrize(("width", "label"), [(1.0, "unknown"), (1.7, "car")])
def test_a_doubtful_car_must_be_as_wide_as_one(pipeline, rng, width, label):
    truth, matched = seen(pipeline, rng, width, 1.45)
    centre, one, none = RIG.camera.project(truth.center), np.ones(1), np.zeros(0)
    looks = Appearance(centre, RIG.camera.fy * 1.45 / 21.5 * one, np.pi / 2 * one, np.array([[3.9, 1.6, 1.45]]), one)
    named = np.array(["car"]), 0.5 * one, 0.3 * one, 0.8 * one, 0 * one, truth.box2d, looks
    found = Detections(*named, np.zeros((0, 4)), none, none)
    boxes = locate(found, pipeline.parts.finder.detector, CANVAS, matched, RIG, lambda f, *given: lambda: f(*given))
    assert boxes.label.tolist() == [label]


def test_an_obstacle_half_behind_a_wall_is_not_put_at_the_wall(pipeline, rng):
    truth, matched = seen(pipeline, rng, 0.9, 0.9, block((-1, 1.5), (0, 1.5), (13, 13.3), Material(0.6, 0.5, 0.4, 0.5)))
    fitted = pipeline.parts.finder.detector.fit_obstacles(truth.box2d, np.ones(1), CANVAS, matched)
    assert fitted.center[0] == pytest.approx(truth.center[0], abs=0.6)
