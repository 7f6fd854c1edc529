import json

import numpy as np
import pytest

from roadsight import Pipeline
from roadsight.perception.pace import Pace
from roadsight.synthetic.demo import RIG


@pytest.mark.parametrize(("size", "tolerance"), [((256, 256), 0.08), ((512, 512), 0.04)])
def test_another_size_gives_the_same_metres(size, tolerance, street, scene):
    small = Pipeline(RIG, size=size)(street.left, street.right)
    near = street.depth < 25
    assert np.median(np.abs(small.depth[near] / street.depth[near] - 1)) < tolerance / 3
    for car in street.boxes[(street.boxes.label == "car") & (street.boxes.center[:, 2] < 20)]:
        assert np.linalg.norm(small.objects.center - car.center, axis=1).min() < tolerance * car.center[2]
    assert 0.8 * scene.clear_ahead < small.clear_ahead < 1.1 * scene.clear_ahead
    cloud = small.cloud(clean=True).points
    assert 0.35 * np.prod(size) < len(cloud) < np.prod(size)
    assert np.mean(street.boxes[street.boxes.label == "car"].contains(cloud, -0.05).any(0)) < 0.002


def test_the_edge_matcher_is_sparse_and_right(street):
    scene = Pipeline(RIG, stereo="edges", model=None)(street.left, street.right)
    assert 0.03 < scene.seen.mean() < 0.3
    assert np.mean(np.abs(scene.disparity - RIG.disparity_at(street.depth))[scene.seen] < 1) > 0.9
    assert 0.02 * scene.seen.size < len(scene.cloud()) <= scene.seen.sum()


def test_the_pace_follows_a_machine_that_slows_and_recovers():
    pace = Pace(20)

    def settle(full_size_s):
        times = []
        for _ in range(400):
            times.append(0.004 + full_size_s * pace.share)
            pace.record(times[-1])
        return times

    assert settle(0.02)[-1] == 0.024
    slow = settle(0.2)
    assert max(slow[8:]) < 0.05
    assert len(set(slow[8:])) == 1
    assert slow[-1] > 0.03
    assert settle(0.02)[-1] == 0.024


def test_a_rate_out_of_reach_shrinks_the_size_and_says_so(street, caplog):
    pipeline = Pipeline(RIG, fps=1000, stereo="sgbm", model=None)
    sizes = [pipeline(street.left, street.right).working.disparity.shape[::-1] for _ in range(12)]
    assert sizes[0] == (1242, 375)
    assert sizes[-1][0] < 300
    assert "not 1000" in caplog.text


def test_bench_accounts_for_the_whole_scene(cli, street, street_folder):
    timings = json.loads(cli("bench", street_folder, "--repeats", 1, "--json")[1])
    assert sum(timings["stages"].values()) == pytest.approx(timings["scene"], abs=0.1)
    assert set(timings["networks"]) - {"inspect"} == {"match", "look", "feel", "decode", "fit"}
