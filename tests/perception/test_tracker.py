from dataclasses import replace

import motmetrics
import numpy as np
import pytest

from roadsight import Box, Boxes, Corridor, Pipeline, Tracker, open_source, perceive
from roadsight.perception.scene import Scene
from roadsight.sources.labels import parse_labels
from roadsight.synthetic.demo import RIG

EMPTY = Scene.blind(np.zeros((375, 1242), np.uint8), RIG, Corridor())


def showing(*things, score=0.9):
    boxes = [Box(label, score, 0, (x, 1, z), (4, 1.6, 1.5), -np.pi / 2, (500, 150, 600, 220)) for label, x, z in things]
    return replace(EMPTY, candidates=Boxes.of(boxes))


def test_ids_velocities_and_who_is_on_a_collision_course():
    tracker = Tracker()
    for t in np.arange(10) / 10:
        things = (
            ("unknown", 0.3, 30 - 10 * t),
            ("car", -4, 40 - 20 * t),
            ("car", 9 - 3 * t, 30 - 10 * t),
            ("van", 0, 40 + 2 * t),
        )
        tracks = tracker.update(showing(*things), t).tracks
        assert tracks.id.tolist() == [1, 2, 3, 4]
    assert tracks.velocity[:, ::2] == pytest.approx(np.array([(0, -10), (0, -20), (-3, -10), (0, 2)]), abs=0.3)
    assert tracks.time_to_collision == pytest.approx([1.9, np.nan, 1.9, np.nan], abs=0.05, nan_ok=True)


def test_a_track_outlives_a_gap_and_weak_frames_but_not_a_jump_in_time():
    tracker = Tracker()
    scores = {4: 0.0, 5: 0.0, 7: 0.25}
    seen = [tracker.update(showing(("car", 0, 30 - step), score=scores.get(step, 0.9)), step / 10) for step in range(9)]
    assert [scene.tracks.id.tolist() for scene in seen] == [[1]] * 4 + [[]] * 2 + [[1]] * 3
    assert [tracker.update(showing(("car", 0, 22)), t).tracks.id.item() for t in (60, 1)] == [2, 3]


def test_without_times_no_velocity_is_made_up():
    tracker = Tracker()
    tracks = [tracker.update(showing(("car", 0, 30 - step))).tracks for step in range(4)][-1]
    assert tracks.id.tolist() == [1]
    assert np.isnan([*tracks.velocity[0], *tracks.time_to_collision]).all()


def test_a_still_scene_with_fresh_noise_stays_still(pipeline, street, rng):
    tracker, speeds = Tracker(), []
    for step in range(10):
        views = (
            np.clip(view + rng.normal(0, 3, view.shape), 0, 255).astype(np.uint8)
            for view in (street.left, street.right)
        )
        tracks = tracker.update(pipeline(*views), step / 10).tracks
        speeds += np.linalg.norm(tracks.velocity, axis=1).tolist()
        assert np.isnan(tracks.time_to_collision).all()
    assert np.nanmax(speeds) < 0.3


def test_drift_is_followed_and_remembered(pipeline, street):
    scene = None
    for rows in (0, 1, 2, 3):
        scene = pipeline(street.left, np.roll(street.right, rows, axis=0), previous=scene)
        assert scene.alignment.row_error_px == pytest.approx(rows, abs=0.15)
    assert pipeline(0 * street.left, street.right, previous=scene).alignment.rows == scene.alignment.rows


def test_cars_on_a_real_drive(data):
    """Cars within 30 m, centres within 2 m. Vans, and cars that are just beyond, are neither right nor wrong."""
    rows = [line.split(maxsplit=2) for line in (data / "drive" / "tracks.txt").read_text().splitlines()]
    numbers, ids = np.array([row[:2] for row in rows], int).T
    results = list(perceive(open_source(data / "drive"), Pipeline()))
    truth = parse_labels([row[2] for row in rows], results[0][1].rig.label_from_camera).boxes
    times = np.array([frame.time for frame, _ in results])
    scorer, errors = motmetrics.MOTAccumulator(auto_id=True), []
    for number, (_, scene) in enumerate(results):
        counted = (numbers == number) & (truth.label == "car") & (truth.center[:, 2] < 30)
        excused = truth.center[(numbers == number) & ~counted]
        found = np.flatnonzero((scene.objects.label == "car") & (scene.objects.center[:, 2] < 32))
        apart = np.linalg.norm(truth.center[counted, None] - scene.objects.center[found], axis=2)
        spare = np.linalg.norm(excused[:, None] - scene.objects.center[found], axis=2).min(0, initial=9) < 2
        kept = (apart.min(0, initial=9) < 2) | (~spare & (scene.objects.center[found, 2] < 30))
        scorer.update(ids[counted], scene.tracks.id[found[kept]], np.where(apart < 2, apart, np.nan)[:, kept])
        for track, distances in zip(ids[counted], apart, strict=True):
            around = (ids == track) & (np.abs(numbers - number) <= 2)
            if distances.min(initial=9) < 2 and around.sum() > 2:
                true = np.polyfit(times[numbers[around]] - times[0], truth.center[around], 1)[0]
                errors.append(np.linalg.norm(scene.tracks.velocity[found[distances.argmin()]] - true))
    counts = motmetrics.metrics.create().compute(
        scorer, metrics=["mota", "num_misses", "num_false_positives", "num_switches"]
    )
    mota = counts["mota"].item()
    print(f"{counts}\nMedian velocity error {np.nanmedian(errors):.2f} m/s over {len(errors)} sightings")
    assert mota >= 0.75
    assert np.nanmedian(errors) <= 1
