import json

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from roadsight import InputError, open_source
from roadsight.edge.geo import gps_pose
from roadsight.edge.packing import Packing, uploads
from roadsight.edge.positions import locator
from roadsight.sources.frame import Source, StereoFrame
from roadsight.sources.images import decode_image
from roadsight.synthetic.demo import RIG

NOON = 1_777_636_800  # 2026-05-01T12:00:00Z
NORTHWARDS = [(NOON + second, 49 + second * 1e-4, 9.0) for second in range(4)]
GPX = '<gpx version="1.1" creator="a" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>%s</trkseg></trk></gpx>'


def lines(pattern, step=1):
    return "".join(pattern.format(t=t, s=t - NOON, y=y, x=x) for t, y, x in NORTHWARDS[::step])


FILES = {
    "a.gpx": GPX % lines('<trkpt lat="{y}" lon="{x}"><time>2026-05-01T12:00:0{s}Z</time></trkpt>'),
    "a.csv": "time,lat,lon\n" + lines("{t},{y},{x}\n"),
    "ms.csv": "Timestamp,Latitude (deg),Longitude (deg)\r\n" + lines("{t}000,{y},{x}\r\n", -1),
    "excel.csv": "\ufefftime;latitude;longitude\n" + lines("2026-05-01 14:00:0{s}+02:00;{y};{x}\n").replace(".", ","),
}


def at(seconds):
    return StereoFrame("0", None, None, None, round(1e9 * seconds))


@pytest.mark.parametrize("name", [*FILES, "a.bag"])
def test_every_gps_format_gives_the_same_position(name, tmp_path):
    if name in FILES:
        (tmp_path / name).write_text(FILES[name])
    else:
        store = get_typestore(Stores.ROS1_NOETIC)
        new = lambda kind, *fields: store.types[kind.replace("/", "/msg/")](*fields)  # noqa: E731
        with rosbag1.Writer(tmp_path / name) as writer:
            link = writer.add_connection("/fix", "sensor_msgs/msg/NavSatFix", typestore=store)
            for status, (t, y, x) in [*((0, fix) for fix in NORTHWARDS), (-1, (NOON + 2, 0, 0))]:
                header = new("std_msgs/Header", 0, new("builtin_interfaces/Time", t, 0), "gps")
                fix = new(
                    "sensor_msgs/NavSatFix",
                    header,
                    new("sensor_msgs/NavSatStatus", status, 1),
                    y,
                    x,
                    np.nan,
                    np.zeros(9),
                    0,
                )
                writer.write(link, t * 10**9, store.serialize_ros1(fix, link.msgtype))
    locate = locator(Source([], 99, True), tmp_path / name, tmp_path / name if name in FILES else None)
    position = locate(at(NOON + 1.5), 0)
    assert (position.latitude, position.longitude, position.altitude) == (
        pytest.approx(49.00015, abs=1e-8),
        pytest.approx(9),
        None,
    )
    assert (np.cos(position.heading), position.speed) == pytest.approx((1, 11.12), abs=0.01)
    with pytest.raises(InputError, match="no GPS fix around its time"):
        locate(at(NOON + 9), 0)
    with pytest.raises(InputError, match="--start"):
        locate(at(1.5), 0)


def test_a_broken_gps_line_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon\n49,9\n4900.5,900.2\n")
    with pytest.raises(InputError, match="a.csv: line 3"):
        locator(Source([], 2, True), tmp_path, tmp_path / "a.csv")


def test_kitti_poses_look_where_the_car_goes_and_a_pair_fits_in_150_kb(data):
    drive = next(data.glob("drive/*/*_sync"))
    packed = list(uploads(source := open_source(drive), locator(source, drive), Packing("car", 10)))
    poses = np.array([gps_pose(upload.checked()[0].position, None) for upload in packed])
    steps = np.diff(poses[:, :3, 3], axis=0)
    assert np.all((np.linalg.norm(steps, axis=1) > 9.9) & (np.linalg.norm(steps, axis=1) < 11.5))
    assert np.all(np.sum(steps / np.linalg.norm(steps, axis=1, keepdims=True) * poses[:-1, :3, 2], axis=1) > 0.998)
    assert max(len(upload.packed()) for upload in packed) < 149_000


def test_cars_are_blanked_in_both_views_and_lossless_keeps_the_rest(street, tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon,heading\n49,9,0\n")
    source = Source([StereoFrame("a", street.left, street.right, RIG)], 1, False)
    locate = locator(source, tmp_path, tmp_path / "a.csv")
    (upload,), (plain,) = (
        list(uploads(source, locate, Packing("car", blank=own, lossless=True))) for own in (True, False)
    )
    assert np.array_equal(decode_image(plain.right), street.right)
    left, right = decode_image(upload.left), decode_image(upload.right)
    for car in street.boxes[street.boxes.label == "car"]:
        u0, v0, u1, v1 = np.array(car.box2d, int)
        shift = round(RIG.disparity_at(car.center[2]))
        assert np.ptp(left[v0:v1, u0:u1]) == np.ptp(right[v0:v1, u0 - shift : u1 - shift]) == 0
    assert np.mean(left == street.left) > 0.6
    assert "unknown" in [box["label"] for box in json.loads(upload.meta)["detections"]]
