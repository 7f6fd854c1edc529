"""The whole pipeline on rendered streets, against the renderer's exact truth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from roadsight import Camera, InputError, Pipeline, Rig
from roadsight.evaluation.depth import disparity_errors
from roadsight.geometry.overlap import iou_bev_and_3d
from roadsight.synthetic.demo import POSE, RIG, demo_street
from roadsight.synthetic.render import Pose

CHAIR_FACE_M = 12.9


def nearest(truth, found):
    return found[np.linalg.norm(truth.center[:, None] - found.center, axis=2).argmin(1)]


def test_cars_and_the_armchair_are_found(scene, street):
    found = nearest(street.boxes, scene.objects)
    assert found.label.tolist() == street.boxes.label.tolist()
    assert len(scene.objects) == len(street.boxes)
    assert np.all(np.diag(iou_bev_and_3d(street.boxes, found)[1]) > np.where(found.label == "car", 0.6, 0.25))
    assert found.anomaly[found.label == "unknown"].min() > 0.5 > found.anomaly[found.label == "car"].max()


def test_depth_road_and_free_space(scene, street):
    epe, d1 = disparity_errors(scene.disparity, np.where(street.depth < 200, RIG.disparity_at(street.depth), np.nan))
    assert epe < 0.7
    assert d1 < 3
    assert scene.road.camera_height == pytest.approx(1.65, abs=0.02)
    assert scene.clear_ahead == pytest.approx(CHAIR_FACE_M, rel=0.03)


@pytest.mark.parametrize("baseline", [0.12, 1.0])
def test_range_holds_on_other_baselines(pipeline, rng, baseline):
    rig = Rig(Camera(1000, 1000, 480, 200), baseline, (960, 480))
    view = demo_street().render(rig, POSE, rng)
    scene = pipeline(view.left, view.right, rig)
    ranged = (rig.disparity_at(view.depth) > 10) & scene.seen
    on_edges = cv2.morphologyEx(np.log(np.minimum(view.depth, 1e3)), cv2.MORPH_GRADIENT, np.ones((9, 15))) > 0.15
    assert np.mean(np.abs(scene.depth[ranged & ~on_edges] / view.depth[ranged & ~on_edges] - 1) < 0.03) > 0.95
    near = view.boxes[(rig.disparity_at(view.boxes.center[:, 2]) > 8) & (view.boxes.box2d[:, 0] > 0)]
    near = near[near.label != "dontcare"]
    true_faces, found_faces = (boxes.corners()[..., 2].min(1) for boxes in (near, nearest(near, scene.objects)))
    assert found_faces == pytest.approx(true_faces, rel=0.03)


@pytest.mark.parametrize(("height", "pitch"), [(1.65, 20), (0.3, 0), (3, 10)])
def test_boxes_stand_on_the_road_however_the_camera_is_mounted(pipeline, rng, height, pitch):
    rig, pose = Rig(Camera(600, 600, 480, 300), 0.4, (960, 600)), Pose.above_ground(height, np.radians(pitch), x=1.7)
    view = demo_street().render(rig, pose, rng)
    scene = pipeline(view.left, view.right, rig)
    near = nearest(view.boxes[view.boxes.center[:, 2] < 17], scene.objects)
    assert np.linalg.norm(near.center - view.boxes.center[view.boxes.center[:, 2] < 17], axis=1).max() < 1
    assert np.abs(pose.road.height_of(near.corners(scene.camera_from_boxes)[:, :4])).max() < 0.25


@pytest.mark.parametrize("scale", [0.5, 2])
def test_resized_images_give_the_same_metres(pipeline, street, scale):
    left, right = (
        cv2.resize(x, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for x in (street.left, street.right)
    )
    scene = pipeline(left, right)
    assert scene.disparity.shape == left.shape[:2]
    assert scene.clear_ahead == pytest.approx(CHAIR_FACE_M, rel=0.04)


@pytest.mark.parametrize(("width", "height"), [(96, 128), (333, 97), (1920, 1080)])
def test_any_size_is_right_up_to_its_edges(pipeline, rng, width, height):
    shift, grain = max(6, width // 50), max(1.0, width / 800)
    texture = cv2.GaussianBlur(rng.normal(0, 1, (height, width + shift)), None, grain)
    texture = np.clip(128 + 45 * texture / texture.std(), 0, 255).astype(np.uint8)
    scene = pipeline(texture[:, :-shift], texture[:, shift:], Rig(Camera(width, width, width / 2, height / 2), 0.1))
    error = np.abs(scene.disparity[:, 2 * shift :] - shift)
    assert scene.disparity.shape == (height, width)
    assert max(np.median(part) for part in (error, error[0], error[-1], error[:, -1])) < 0.3 * grain


def test_grey_views(pipeline, street):
    scene = pipeline(*(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in (street.left, street.right)))
    assert nearest(street.boxes, scene.objects).label.tolist() == street.boxes.label.tolist()


def test_without_weights(street):
    scene = Pipeline(RIG, model=None, stereo="sgbm")(street.left, street.right)
    chair = street.boxes[street.boxes.label == "unknown"]
    assert set(scene.objects.label) == {"unknown"}
    assert iou_bev_and_3d(chair, scene.objects)[1].max() > 0.3
    assert scene.clear_ahead == pytest.approx(CHAIR_FACE_M, rel=0.03)


def test_a_scene_outlives_the_next_call_and_the_callers_buffer(pipeline, street):
    buffer = street.left.copy()
    first = pipeline(buffer, street.right)
    disparity = first.disparity.copy()
    buffer[:] = 0
    pipeline(street.right[:, ::-1], street.left[:, ::-1])
    assert np.array_equal(first.disparity, disparity)
    assert first.cloud().colors.mean() > 50


def test_a_rig_is_needed(street):
    with pytest.raises(InputError, match="no rig"):
        Pipeline(model=None, stereo="sgbm")(street.left, street.right)


def test_a_scene_does_not_depend_on_the_frame_before(street):
    """The left branch starts on the last frame's road, which a robot's rig makes a wrong guess."""
    pipeline, pair = Pipeline(RIG), (street.left, street.right)
    first, after_itself = pipeline(*pair), pipeline(*pair)
    assert pipeline(*pair, replace(RIG, baseline_m=0.1)).road.camera_height < 0.5
    for scene in (after_itself, pipeline(*pair)):
        assert np.array_equal(scene.candidates.center, first.candidates.center)
