from dataclasses import replace

import numpy as np
import pytest

from roadsight import Boxes
from roadsight.perception.canvas import Canvas
from roadsight.perception.landmarks import find_landmarks
from roadsight.perception.matching import match
from roadsight.perception.views import Views
from roadsight.synthetic.demo import POSE, RIG, demo_street
from roadsight.synthetic.mesh import Material, Mesh, block
from roadsight.synthetic.street import Actor


def test_an_obstacle_half_behind_a_wall_is_not_put_at_the_wall(pipeline, rng):
    thing = Actor("unknown", block((-0.45, 0.45), (0, 0.9), (-0.5, 0.5), Material(0.3, 0.4, 0.3, 0.5, 0.2)), 1.5, 20, 0)
    street, wall = demo_street(), block((-1, 1.5), (0, 1.5), (13, 13.3), Material(0.6, 0.5, 0.4, 0.5))
    view = replace(street, scenery=Mesh.join([street.scenery, wall]), actors=[thing]).render(RIG, POSE, rng)
    views, truth = Views.of(view.left, view.right, RIG), Boxes.of([thing.box(RIG.camera, RIG.size, POSE)])
    matched, canvas = (
        match(views, pipeline.parts.matcher, find_landmarks(views)),
        Canvas(RIG.camera, RIG.size, np.eye(3)),
    )
    fitted = pipeline.parts.finder.detector.fit_obstacles(truth.box2d, np.ones(1), canvas, matched)
    assert fitted.center[0] == pytest.approx(truth.center[0], abs=0.6)
