import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh

from roadsight.roadside.measuring import Measuring
from roadsight.roadside.site import Site
from roadsight.synthetic.gantry import Gantry, Mount
from roadsight.synthetic.mesh import Material, block
from roadsight.synthetic.traffic import Passage, queue

MOUNT = Mount(size=(560, 420))


def rows(folder, name="vehicles"):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]


def measured(site, **options):
    return [vehicle.row(0) for vehicle in Measuring(Site.load(site), **options).vehicles()]


def check(row, passage, tolerance=0.05):
    for key, truth in passage.truth.items():
        assert row[key] == pytest.approx(truth, rel=tolerance * (2 if key == "volume" else 1)), key


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    """A car with a lorry close behind it and a van beside them, so that the road is never empty."""
    rng = np.random.default_rng(3)
    passages = [
        Passage.of(*own)
        for own in (("car", rng, 0.1, 0.25, 24), ("truck", rng, -0.1, 0.62, 24), ("van", rng, 3.4, 0.5, 20))
    ]
    gantry, folder = Gantry(passages, 2, MOUNT, seed=3), tmp_path_factory.mktemp("traffic")
    return gantry, gantry.write(folder, 26, ".pgm")


@pytest.fixture
def own_site(traffic, tmp_path):
    """The first pair alone, in a copy."""
    shutil.copytree(traffic[1].parent / "lane1", tmp_path / "site")
    (site := tmp_path / "site" / "site.yaml").write_text(
        "fps: 25\npairs:\n  - {calib: rig.yaml, left: left, right: right}\n"
    )
    return site


def test_each_vehicle_is_counted_once_and_measured(traffic, cli, tmp_path):
    gantry, site = traffic
    (tmp_path / "vehicles").mkdir()
    (tmp_path / "vehicles" / "000009.jpg").touch()
    assert cli("measure", site, "--out", tmp_path)[0] == 0
    found = rows(tmp_path)
    assert [(row["class"], row["lane"], row["partial"]) for row in found] == [
        ("car", 1, False),
        ("van", 2, False),
        ("lorry", 1, False),
    ]
    for row, passage in zip(found, np.array(gantry.traffic)[[0, 2, 1]], strict=True):
        check(row, passage)
        assert row["time"] == pytest.approx(passage.time_at(-passage.truth["length"] / 2), abs=0.02)
        extent = np.ptp(trimesh.load(tmp_path / "vehicles" / f"{row['id']:06d}.ply").vertices, axis=0)
        assert extent[:2] == pytest.approx((row["width"], row["length"]), abs=0.12)
    assert len(list((tmp_path / "vehicles").iterdir())) == 6
    with (tmp_path / "vehicles.csv").open() as file:
        assert [float(row["length"]) for row in csv.DictReader(file)] == [row["length"] for row in found]
    assert "<h1>3 vehicles</h1>" in (tmp_path / "report.html").read_text()

    road = trimesh.load(tmp_path / "road.ply").vertices
    lanes = road[(np.abs(road[:, 0] - 1.75) < 3.2) & (np.abs(road[:, 1]) < 3)]
    terms, error = np.column_stack([lanes[:, :2], np.ones(len(lanes))]), lanes[:, 2] - gantry.level(*lanes[:, :2].T)
    assert len(lanes) > 0.8 * 6.4 * 6 / 0.025**2
    assert np.abs(error - terms @ np.linalg.lstsq(terms, error)[0]).mean() < 0.0045


def test_the_second_pair_is_placed_by_the_road_that_they_share(traffic):
    pose = Measuring(Site.load(traffic[1])).poses[1]
    assert (pose @ (0, 0, 6, 1))[:2] == pytest.approx((3.5, 0), abs=0.06)  # of the cameras, since the road has a camber
    assert pose[1, 0] == pytest.approx(0, abs=0.003)


def test_a_matchers_answers_can_count_too(own_site, traffic):
    for side in ("left", "right"):
        for path in sorted((own_site.parent / side).iterdir())[13:]:
            path.unlink()
    check(measured(own_site, stereo="sgbm")[0], traffic[0].traffic[0])


def test_time_stamps_overrule_fps_and_lanes_and_limits_are_the_users(own_site, cli, tmp_path):
    for path in own_site.parent.glob("*/*.pgm"):
        path.rename(path.with_stem(str(1_700_000_000_000 + 80 * int(path.stem))))
    own_site.write_text(own_site.read_text() + 'lanes: [{name: "=<b>", x: [-1.7, 1.7]}]\nclasses: {car_height: 1.1}\n')
    cli("measure", own_site, "--out", tmp_path)
    car, lorry = rows(tmp_path)
    assert (car["speed"], lorry["speed"]) == pytest.approx((12, 12), rel=0.03)
    assert (car["class"], car["lane"], int(car["time"])) == ("van", "=<b>", 1_700_000_000)
    assert ",'=<b>," in (tmp_path / "vehicles.csv").read_text()
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_single_capture(own_site, traffic):
    own_site.write_text("pairs: [{calib: rig.yaml, left: left/000006.pgm, right: right/000006.pgm}]")
    (car,) = [row for row in measured(own_site) if not row["partial"]]
    assert (car["class"], car["speed"], car["frame"]) == ("car", None, "000006")
    truth = traffic[0].traffic[0].truth
    assert [car[key] for key in ("length", "width", "height")] == pytest.approx(
        [truth[key] for key in ("length", "width", "height")], rel=0.1
    )


def test_a_vehicle_that_the_recording_cuts_off_is_partial(own_site):
    for path in own_site.parent.glob("*/00002*.pgm"):
        path.unlink()
    for path in own_site.parent.glob("*/00001[4-9].pgm"):
        path.unlink()
    assert [row["partial"] for row in measured(own_site) if row["lane"] == 1] == [False, True]


def test_a_vehicle_that_stops_is_one_and_a_crate_that_stays_is_an_obstacle(cli, tmp_path):
    car = Passage.of("car", np.random.default_rng(1), 0.3, 2.0, 8, stops=0.5)
    crate = Passage(
        "crate", block((-0.25, 0.25), (0, 0.45), (-0.3, 0.3), Material(0.7, 0.7, 0.7, 0.4, 0.2)), -1.2, 0, 1e-6
    )
    cli("measure", Gantry([car, crate], mount=MOUNT, fps=10).write(tmp_path / "site", 42, ".pgm"), "--out", tmp_path)
    (vehicle,), (obstacle,) = rows(tmp_path), rows(tmp_path, "obstacles")
    check(vehicle, car)
    assert (obstacle["x"], obstacle["y"], obstacle["height"]) == pytest.approx((-1.2, 0, 0.45), abs=0.12)


@pytest.mark.parametrize("shift", [6, 150])
def test_a_moved_camera_is_noticed(shift, own_site, cli, tmp_path):
    for path in sorted((own_site.parent / "right").iterdir())[21:]:
        cv2.imwrite(str(path), np.roll(cv2.imread(str(path), 0), shift, (0, 1)))
    status, _, said = cli("measure", own_site, "--out", tmp_path)
    assert (status, "pair 1" in said, "moved" in said) == (1, True, True)
    assert rows(tmp_path)[0]["class"] == "car"


def test_a_recording_without_a_road_is_refused(own_site, cli, tmp_path, rng):
    for path in own_site.parent.glob("*/*.pgm"):
        path.unlink() if int(path.stem) > 2 else cv2.imwrite(str(path), rng.integers(90, 110, (420, 560), np.uint8))
    status, _, said = cli("measure", own_site, "--out", tmp_path / "out")
    assert (status, "pair 1: no road can be found" in said, (tmp_path / "out").exists()) == (2, True, False)


def test_pairs_that_do_not_overlap_need_a_pose_or_points(own_site, cli, tmp_path):
    far = Gantry(mount=MOUNT, seed=8)
    far = replace(far, mount=replace(MOUNT, tilt=0.1))
    far.write(tmp_path / "far", 3, ".pgm")
    for path in (tmp_path / "far").glob(
        "*/*/*.pgm"
    ):  # the renderer's grain is the same on every site, but not its mirror image
        cv2.imwrite(str(path), cv2.imread(str(path), 0)[::-1])
    pair = (
        own_site.read_text()
        + "  - {calib: ../far/lane1/rig.yaml, left: ../far/lane1/left, right: ../far/lane1/right%s}\n"
    )
    own_site.write_text(pair % "")
    assert "pair 2 does not overlap" in cli("measure", own_site, "--out", tmp_path / "out")[2]
    own_site.write_text(pair % ", pose: {x: 20}")
    assert [pose[0, 3] for pose in Measuring(Site.load(own_site)).poses] == [0, 20]


def test_surveyed_points_set_the_origin(own_site):
    marks = np.array([(-1.5, 0, -2), (1.5, 0, -2), (0, 0, 2.0)])
    pixels = MOUNT.optics.project(MOUNT.poses(0)[0].to_camera(marks))
    points = [
        {"pixel": list(pixel), "site": [x + 100, z + 50, 7]}
        for pixel, (x, _, z) in zip(pixels.tolist(), marks.tolist(), strict=True)
    ]
    own_site.write_text(own_site.read_text().replace("right}", f"right, points: {json.dumps(points)}}}"))
    assert Measuring(Site.load(own_site)).poses[0][:3, 3] == pytest.approx((100, 50, 7), abs=0.06)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fps: 25\npairs:\n  - {calib: rig.yaml, lefty: left}", "line 3, pairs[0].lefty: there is no such setting"),
        ("fps: fast\npairs: [{left: left}]", "line 1, fps: input should be a valid number"),
        ("fps: 25\npairs:\n  - left: left\n    right: rigt", "line 4, pairs[0].right:"),
        ("fps: 25", "pairs: field required"),
        ("pairs: [{left: left}]\nlanes:\n  - {name: a, x: [2, -2]}", "line 3, lanes[0].x: give the left edge"),
        ("fps: 25\nfps: 30", "line 2: fps is given twice"),
        ("fps: 25\npairs: [{left: left", "line 2"),
    ],
)
def test_a_mistake_in_the_site_file_names_its_key_and_line(text, words, own_site, cli):
    own_site.write_text(text)
    status, _, said = cli("measure", own_site)
    assert status == 2
    assert words in said


def test_queued_vehicles_keep_their_distance(rng):
    passages = queue(["car", "bus", "towing", "van"], 0, rng, stopping=1)
    for ahead, behind in zip(passages, passages[1:], strict=False):
        assert behind.time_at(-behind.mesh.size[1] / 2) > ahead.time_at(ahead.mesh.size[1] / 2)
