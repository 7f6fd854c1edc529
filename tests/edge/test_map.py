from dataclasses import replace
from itertools import combinations

import laspy
import numpy as np
import pytest
import trimesh
from pyproj import Transformer

from roadsight import open_source
from roadsight.edge.export import voxels
from roadsight.edge.ledger import Ledger
from roadsight.edge.mapper import Mapper
from roadsight.edge.packing import Packing, uploads
from roadsight.edge.positions import locator
from roadsight.edge.reconstruction import Frame
from roadsight.edge.registration import Placed, register
from roadsight.geometry.poses import moved
from roadsight.sources.images import encode_image
from roadsight.synthetic.demo import demo_street
from roadsight.synthetic.drives import ORIGIN, write_drive

START = (*Transformer.from_crs(4326, 32632).transform(*ORIGIN[:2]), ORIGIN[2])
CAMERAS = [  # of the passes' frames, in the rendered street
    [start + step * index, -x, 1.65]
    for start, step, x in ((-3, 2.1, 1.7), (-2, 4.2, 0.4), (-1, 4.2, -1.2))
    for index in range(3)
]


def in_street(mapper, least=0.6):
    """The map's points as (along, across, up) of the rendered street."""
    found = np.concatenate(list(voxels(mapper.ledger, least)[1]))
    return (np.column_stack([found[axis] for axis in "xyz"]) - START) * (1, -1, 1)


def count(points, along, across, up):
    low, high = np.transpose([along, across, up])
    return int(((points > low) & (points < high)).all(1).sum())


def test_three_passes_with_gps_errors_lie_on_one_street(whole_map):
    assert whole_map.ledger.counts()["fused"] == 9
    poses = {own: pose for name, *_ in whole_map.ledger.tiles() for own, pose in whole_map.ledger.members(name)}
    cameras = np.array(sorted((pose[:3, 3] - START).round(3).tolist() for pose in poses.values()))
    assert np.abs(cameras - sorted(CAMERAS)).max() < 0.1
    points = in_street(whole_map)
    assert np.percentile(np.abs(points[(np.abs(points[:, 1]) < 1.2) & (points[:, 2] < 1), 2]), 95) < 0.07


def test_cars_are_left_out_and_the_road_under_them_is_filled_in(mapped, passes, whole_map):
    first, later = in_street(mapped(passes[0]), 0), in_street(whole_map, 0)
    car = (10, 13), (4.9, 6.1)
    assert count(first, *car, (0.25, 1.6)) == count(later, *car, (0.25, 1.6)) == 0
    assert count(first, *car, (-0.2, 0.2)) < 10
    assert count(later, *car, (-0.2, 0.2)) > 0.6 * 30 * 12


def test_what_has_gone_is_cleared_and_a_hazard_expires(mapped, passes, client_of, tmp_path):
    mapper, chair = mapped(passes[1]), ((12.5, 15.5), (1.5, 3.3), (0.75, 1.6))  # as this vehicle's GPS has it
    assert (before := count(in_street(mapper), *chair)) > 50
    (hazard,) = client_of(mapper).get("/hazards", params={"bbox": "8.99,48.99,9.01,49.01"}).json()["features"]
    place = Transformer.from_crs(4326, 32632).transform(*hazard["geometry"]["coordinates"][::-1])
    assert np.subtract(place, START[:2]) == pytest.approx((13.5 + 0.8, -1.9 - 0.6), abs=0.5)
    assert hazard["properties"]["sightings"] >= 2
    assert client_of(mapper).get("/hazards", params={"bbox": "10,48,11,50"}).json()["features"] == []
    assert client_of(mapper, hazard_lifetime_s=0.001).get("/hazards").json()["features"] == []

    drive = write_drive(tmp_path, replace(demo_street(), actors=()), [4.0, 6.5], (0, 0, 0))
    mapped(uploads(source := open_source(drive), locator(source, drive, drive / "gps.csv"), Packing("later")), mapper)
    assert count(in_street(mapper), *chair) < 0.1 * before


def test_any_frame_is_placed_by_any_other_within_a_voxel_or_so(whole_map, passes):
    sent = sum(passes, [])
    frames = [Frame.read(whole_map.files, upload.id) for upload in sent]
    for old, new in combinations(range(len(sent)), 2):
        near = [Placed(old, "old", frames[old].gps, frames[old].gps)]
        pose = register(frames[new], "new", sent[new].checked()[0].position, near, frames.__getitem__)
        right, down, ahead = (np.linalg.inv(frames[old].gps) @ pose)[:3, 3]
        assert np.linalg.norm(np.subtract(CAMERAS[new], CAMERAS[old]) - (ahead, -right, -down)) < 0.12


def test_shape_alone_registers_where_features_fail(whole_map, passes):
    frame, other = (Frame.read(whole_map.files, upload.id) for upload in (passes[1][0], passes[0][0]))
    frame = replace(frame, slopes=frame.slopes[:0])
    position = passes[1][0].checked()[0].position
    pose = register(frame, "new", position, [Placed("", "old", other.gps, other.gps)], lambda _: other)
    assert (pose[:3, 3] - START)[1:] == pytest.approx((-0.4, 1.65), abs=0.15)
    assert moved(np.zeros(3), pose)[0] - START[0] == pytest.approx(-2, abs=0.9)


def test_a_deleted_upload_leaves_the_map_and_the_disk(mapped, passes, client_of):
    mapper = mapped(passes[0] + passes[1][:1])
    client, gone = client_of(mapper), passes[1][0].id
    assert [client.delete(f"/uploads/{gone}").status_code for _ in range(2)] == [204, 404]
    assert np.array_equal(in_street(mapper, 0), in_street(mapped(passes[0]), 0))
    assert not list(mapper.ledger.folder.rglob(f"{gone}*"))
    assert client.get("/status").json()["received"] == 3


def test_a_bad_frame_is_set_aside_and_changes_nothing(mapped, passes, client_of):
    good, black = passes[1][0], encode_image(np.zeros((250, 828), np.uint8), ".png")
    bad = [
        good._replace(left=good.right, right=good.left),
        good._replace(left=black, right=black),
        good._replace(left=good.left[:3000]),
    ]
    mapper = mapped([passes[0][0], *bad, *passes[0][1:]])
    reasons = [row["reason"] for row in client_of(mapper).get("/uploads").json()]
    assert [
        word in reason for word, reason in zip(("cut short", "nothing usable", "swapped"), reasons, strict=True)
    ] == [True] * 3
    assert np.array_equal(in_street(mapper, 0), in_street(mapped(passes[0]), 0))


def test_a_death_between_the_tiles_and_the_ledger_fuses_nothing_twice(mapped, passes, monkeypatch):
    mapper = mapped(passes[0][:1])
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "settle", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            mapped(passes[0][1:], mapper)
    again = mapped([], Mapper(Ledger(mapper.ledger.folder)))
    assert again.ledger.counts()["fused"] == 3
    assert np.array_equal(*(np.concatenate(list(voxels(own.ledger, 0)[1])) for own in (again, mapped(passes[0]))))


def test_exports_hold_the_same_points_and_their_coordinate_system(whole_map, cli, tmp_path):
    for name in ("map.ply", "map.laz"):
        assert cli("map", "export", whole_map.ledger.folder, tmp_path / name)[0] == 0
    ply, laz = trimesh.load(tmp_path / "map.ply"), laspy.read(tmp_path / "map.laz")
    assert laz.header.parse_crs().to_epsg() == 32632
    assert np.abs(laz.xyz - ply.vertices).max() < 0.001
    assert np.array_equal(laz.red // 257, ply.colors[:, 0])
    assert (laz.confidence.min() >= 0.9, laz.observations.max() > 3) == (True, True)
    assert "there is no map here" in cli("map", "export", tmp_path, tmp_path / "none.ply")[2]


def test_files_on_another_store(mapped, passes):
    mapper = mapped(passes[0], store="memory://roadsight")
    assert np.array_equal(in_street(mapper), in_street(mapped(passes[0])))
    assert not (mapper.ledger.folder / "files").exists()
