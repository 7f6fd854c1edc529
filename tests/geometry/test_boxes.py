import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import builds, floats, just, tuples

from roadsight import Box, Boxes
from roadsight.geometry.overlap import covered_2d, iou_2d, iou_bev_and_3d


def box(center=(0, 0, 10), size=(4, 2, 1.5), yaw=0.0):
    return Boxes.of([Box("car", 1, 0, center, size, yaw, (0, 0, 10, 10))])


sides = floats(0.3, 6)
boxes = builds(box, tuples(floats(-2, 2), just(0), floats(8, 12)), tuples(sides, sides, just(1.5)), floats(-4, 4))


def test_a_car_driving_away_has_its_front_corners_farthest():
    corners = box(yaw=-np.pi / 2).corners()[0]
    assert np.allclose(corners[[0, 1, 4, 5], 2], 12)
    assert np.allclose(corners[:4, 1], 0.75)
    assert np.allclose(np.abs(corners[:, 0]), 1)


def test_boxes_index_and_iterate():
    both = Boxes.join([box(), box(yaw=1).relabelled(["pedestrian"])])
    assert [one.label for one in both] == ["car", "pedestrian"]
    assert both[both.yaw > 0][0].size == (4, 2, 1.5)
    assert list(Boxes.of([])) == []


def test_contains():
    points = np.array([[0, 0, 11.9], [1.9, 0, 10], [0, 0, 12.2]])
    assert box(yaw=np.pi / 2).contains(points).tolist() == [[True, False, False]]
    assert box(yaw=np.pi / 2).contains(points, 0.3).tolist() == [[True, False, True]]


def test_overlaps_in_closed_form():
    square = box(size=(2, 2, 2))
    assert iou_bev_and_3d(square, box(size=(2, 2, 2), yaw=np.pi / 4))[0].item() == pytest.approx(2**-0.5)
    assert [x.item() for x in iou_bev_and_3d(square, box((1, 1, 10), (2, 2, 2)))] == pytest.approx([1 / 3, 1 / 7])
    a, b = np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 0, 5, 2]])
    assert (iou_2d(a, b).item(), covered_2d(a, b).item()) == pytest.approx((0.2, 0.5))


@given(boxes)
def test_a_box_overlaps_itself_fully(a):
    assert np.allclose(iou_bev_and_3d(a, a), 1)


@given(boxes, boxes)
def test_footprint_overlap_agrees_with_counting_pixels(a, b):
    masks = [
        cv2.fillConvexPoly(np.zeros((1400, 1400), np.uint8), np.rint(outline).astype(np.int32), 1)
        for outline in ((x.corners()[0, :4, ::2] + (7, -3)) * 100 for x in (a, b))
    ]
    counted = np.sum(masks[0] & masks[1]) / np.sum(masks[0] | masks[1])
    assert iou_bev_and_3d(a, b)[0].item() == pytest.approx(counted, abs=0.04)
