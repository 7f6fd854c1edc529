"""A patterned wall at 20 m has a disparity of 15 px, and a white post in front of it has 40."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from roadsight import Camera, Rig
from roadsight.perception.alignment import Alignment
from roadsight.perception.canvas import Canvas
from roadsight.perception.close_ups import close_up, windows_around
from roadsight.perception.matching import Match
from roadsight.perception.posts import PastPosts

RIG = Rig(Camera(600, 600, 320, 100), 0.5, (640, 200))
CANVAS = Canvas(RIG.camera.scaled(0.75, 0.75), (480, 150), np.eye(3))
WINDOW = 0.75 * windows_around(np.array([[295, 92, 317, 144.8]]))  # an adult at 20 m
WALL = cv2.resize(np.random.default_rng(0).integers(60, 200, (25, 80, 3), np.uint8), RIG.size)


def looking_past(post, offset=0):
    left, right, disparity = WALL.copy(), np.roll(WALL, offset - 15, 1), np.full((200, 640), 15, np.float32)
    left[:, post], right[:, np.arange(640)[post] - 40 + offset], disparity[:, post] = 255, 255, 40
    rig, half = replace(RIG, disparity_offset_px=offset), np.ones((100, 320), np.float32)
    match = Match(rig, left[..., 0].copy(), disparity - offset, half, half.astype(np.uint8))
    return PastPosts(left, right, rig, Alignment(), CANVAS, match)


def error(posts, image=WALL):
    """In the worst column, against the close-up of the bare wall."""
    wanted = close_up(image, CANVAS.to_image(RIG.camera), WINDOW[0])
    return np.abs(posts(WINDOW)[0][0].astype(int) - wanted).mean((0, 2)).max()


@pytest.mark.parametrize("post", [np.s_[290:304], np.s_[300:312], np.s_[307:325], np.s_[305:308]])
@pytest.mark.parametrize("offset", [0, 9])
def test_what_is_behind_a_post_comes_from_the_right_view(post, offset):
    posts = looking_past(post, offset)
    assert posts(WINDOW)[1].tolist() == [True]
    assert error(posts) < 3


def test_the_right_view_may_be_smaller_darker_and_out_of_line():
    posts = looking_past(np.s_[300:312])
    right = cv2.resize(np.roll(posts.right, 4, 0), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    spoilt = replace(posts, right=cv2.convertScaleAbs(right, alpha=0.6))
    assert error(replace(spoilt, alignment=Alignment(4, True, 0.6, (4, 0, 0)))) < 5 < 30 < error(spoilt)


def test_a_grey_right_view_fills_a_coloured_left_one():
    posts = looking_past(np.s_[300:312])
    assert replace(posts, right=posts.right[..., 1].copy())(WINDOW)[0].max() < 200


@pytest.mark.parametrize("post", [np.s_[:0], np.s_[335:345]])
def test_with_no_post_in_the_way_the_left_view_is_all(post):
    posts = looking_past(post)
    assert posts(WINDOW)[1].tolist() == [False]
    assert error(posts, posts.left) == 0
