"""A sequence into every output, each opened again by the tool that users have."""

import json
import subprocess
import sys

import av
import cv2
import laspy
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

from roadsight.outputs.clouds import pcd
from roadsight.outputs.writers import Outputs
from roadsight.sources.frame import Source, StereoFrame
from roadsight.streaming.run import run

START_NS = 1_700_000_000_123_456_789


def source(approach, count):
    rig, pairs = approach
    frames = (
        StereoFrame(str(n), *pair, rig, START_NS + n * 5 * 10**7, "optical") for n, pair in enumerate(pairs[:count])
    )
    return Source(frames, count, sequence=True)


@pytest.fixture(scope="module")
def written(approach, pipeline, tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("out"), []
    run(
        source(approach, 3),
        pipeline,
        Outputs(folder, ("video", "depth", "cloud", "mcap", "rrd"), "laz"),
        results.append,
    )
    return folder, results[-1][1]


def test_video_plays_at_the_sources_pace(written):
    with av.open(written[0] / "picture.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx([0, 0.05, 0.1])


def test_depth_is_in_millimetres(written):
    folder, scene = written
    depth = cv2.imread(str(folder / "depth" / "2.png"), cv2.IMREAD_UNCHANGED)
    assert np.mean(depth > 0) > 0.6
    assert np.abs(depth[depth > 0] / 1000 - scene.depth[depth > 0]).max() < 0.001
    assert not depth[scene.depth > 66].any()


def test_laz_and_pcd(written):
    cloud, opened = written[1].cloud(), laspy.read(written[0] / "cloud" / "2.laz")
    assert np.abs(opened.xyz - cloud.points).max() < 0.001
    assert np.array_equal(opened.red >> 8, cloud.colors[:, 0])
    header, body = pcd(cloud).split(b"DATA binary\n")
    rows = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "<u4")])
    assert f"POINTS {len(rows)}\n".encode() in header
    assert np.array_equal(rows["xyz"], cloud.points)
    assert np.array_equal(rows["rgb"] >> 16, cloud.colors[:, 0])


def test_mcap_holds_ros_2_messages_with_the_sources_stamps(written):
    folder, scene = written
    with (folder / "scenes.mcap").open("rb") as file:
        messages = make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages()
        objects, cloud = [message.decoded_message for message in messages][-2:]
    assert (objects.header.stamp.sec, objects.header.stamp.nanosec, objects.header.frame_id) == (
        1_700_000_000,
        223_456_789,
        "optical",
    )
    assert [(x.results[0].hypothesis.class_id, int(x.id)) for x in objects.detections] == list(
        zip(scene.objects.label, scene.tracks.id, strict=True)
    )
    at, turn, size = (bounds := objects.detections[0].bbox).center.position, bounds.center.orientation, bounds.size
    corner = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([size.x / 2, size.y / 2, size.z / 2]) + (
        at.x,
        at.y,
        at.z,
    )
    assert corner == pytest.approx(scene.objects.corners()[0, 4])  # front, left, top
    assert np.array_equal(np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 4)[:, :3], scene.cloud().points)


def test_rerun_opens_the_recording(written):
    listing = subprocess.check_output(
        [sys.executable, "-m", "rerun", "rrd", "print", written[0] / "scenes.rrd"], text=True
    )
    assert all(path in listing for path in ("/world/cloud", "/world/objects", "/world/camera/image"))


def test_ctrl_c_leaves_whole_files_and_older_results(approach, pipeline, tmp_path):
    def interrupt(result):
        if result[0].name == "1":
            raise KeyboardInterrupt

    (tmp_path / "objects.jsonl").write_text("old")
    summary = run(source(approach, 6), pipeline, Outputs(tmp_path, ("objects", "video")), interrupt)
    assert (summary.interrupted, summary.written) == (True, 2)
    assert {path.name for path in tmp_path.iterdir()} == {"objects.jsonl", "objects.partial.jsonl", "picture.mp4"}
    assert (tmp_path / "objects.jsonl").read_text() == "old"
    assert [json.loads(line)["frame"] for line in (tmp_path / "objects.partial.jsonl").read_text().splitlines()] == [
        "0",
        "1",
    ]
    with av.open(tmp_path / "picture.mp4") as container:
        assert len(list(container.decode(video=0))) == 2
