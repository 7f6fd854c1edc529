"""Videos, bags and cameras. The files are written by PyAV and rosbags."""

import json
import shutil
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from roadsight import InputError, open_source, perceive
from roadsight.sources.bags.topics import choose_images
from roadsight.sources.frame import Failure
from roadsight.sources.opening import Reading

START_NS = 1_700_000_000_123_456_789
NO_RIG = Reading(None)


def write_video(path, images, codec="ffv1", ticks=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10)
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = "bgr0" if codec == "ffv1" else "yuv420p"
        container.metadata["title"] = "Strasse"
        for tick, image in zip(ticks or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_bag(path, rig, pairs, topic="image_rect_color", late_ns=0, distortion=0.0):
    """A ROS 1 bag, or a ROS 2 one whose storage the suffix names. Returns what a user would pass."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    plugin = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path.with_suffix(""), version=9, storage_plugin=plugin)
    links = {}

    def new(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def send(name, kind, stamp, *fields):
        header = new(
            "std_msgs/Header", *[0] * ros1, new("builtin_interfaces/Time", *divmod(stamp, 10**9)), "left_optical"
        )
        message = new(f"sensor_msgs/{kind}", header, *fields)
        if name not in links:
            links[name] = writer.add_connection(name, message.__msgtype__, typestore=store)
        writer.write(
            links[name], stamp, (store.serialize_ros1 if ros1 else store.serialize_cdr)(message, message.__msgtype__)
        )

    with writer:
        for step, pair in enumerate(pairs):
            for index, (side, image) in enumerate(zip(("left", "right"), pair, strict=True)):
                stamp, (height, width) = START_NS + step * 10**8 + index * late_ns, image.shape[:2]
                p = np.column_stack([rig.camera.matrix, (-index * rig.camera.fx * rig.baseline_m, 0, 0)])
                turn = cv2.Rodrigues(np.array([0.05 * distortion * index, 0, 0]))[0]
                matrices = np.array([distortion, 0, 0, 0, 0]), rig.camera.matrix.ravel(), turn.ravel(), p.ravel()
                region = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
                send(f"/s/{side}/camera_info", "CameraInfo", stamp, height, width, "plumb_bob", *matrices, 0, 0, region)
                if topic.endswith("compressed"):
                    send(
                        f"/s/{side}/{topic}",
                        "CompressedImage",
                        stamp,
                        "png",
                        cv2.imencode(".png", image[..., ::-1])[1].ravel(),
                    )
                else:
                    send(
                        f"/s/{side}/{topic}",
                        "Image",
                        stamp,
                        height,
                        width,
                        "bgr8",
                        0,
                        3 * width,
                        image[..., ::-1].ravel(),
                    )
    return path if ros1 else next(path.with_suffix("").glob(f"*{path.suffix}"))


def test_a_folder_videos_and_bags_give_the_same_boxes(cli, approach, tmp_path):
    rig, pairs = approach[0], approach[1][:4]
    rig.save(tmp_path / "rig.yaml")
    for index, side in enumerate(("left", "right")):
        (tmp_path / side).mkdir()
        write_video(tmp_path / f"{side}.mkv", [pair[index] for pair in pairs])
        for step, pair in enumerate(pairs):
            cv2.imwrite(str(tmp_path / side / f"{step}.png"), pair[index][..., ::-1])
    sources = [
        (tmp_path, "--frame-rate", 10),
        (tmp_path / "left.mkv", tmp_path / "right.mkv"),
        (write_video(tmp_path / "both.avi", [np.hstack(pair) for pair in pairs]),),
        (write_bag(tmp_path / "one.bag", rig, pairs, distortion=-0.2),),
        (write_bag(tmp_path / "two.db3", rig, pairs, "image_rect_color/compressed", late_ns=10**6).parent,),
        (write_bag(tmp_path / "three.mcap", rig, pairs, "image_raw", distortion=-0.2),),  # rectified, whatever it says
    ]
    runs = []
    for source in sources:
        assert cli("run", *source, "--out", tmp_path / "out", "--save", "objects")[0] == 0, source
        runs.append([json.loads(line) for line in (tmp_path / "out" / "objects.jsonl").read_text().splitlines()])
    for run in runs[1:]:
        assert [[(box["track"], box["center"], box["size"]) for box in frame["objects"]] for frame in run] == [
            [(box["track"], box["center"], box["size"]) for box in frame["objects"]] for frame in runs[0]
        ]
    assert (runs[1][3]["time"], runs[3][3]["time"]) == (0.3, pytest.approx(START_NS / 1e9 + 0.3, abs=1e-6))
    (chair,) = (box for box in runs[3][3]["objects"] if box["label"] == "unknown" and abs(box["center"][0]) < 1.5)
    assert chair["velocity"][2] == pytest.approx(-5, abs=0.8)
    assert chair["time_to_collision"] == pytest.approx(13.4 / 5, abs=0.5)


@pytest.fixture
def noise(rng):
    return [tuple(pair) for pair in rng.integers(0, 256, (20, 2, 200, 300, 3), np.uint8)]


@pytest.mark.parametrize("name", ["cut.bag", "cut.mcap", "cut.db3", "cut.mkv", "cut.avi", "cut.mp4"])
def test_a_cut_off_recording_gives_up_its_whole_frames(approach, noise, tmp_path, name):
    if name[-3:] in ("mkv", "avi", "mp4"):
        settings = {"codec": "libx264", "movflags": "faststart"} if name.endswith("mp4") else {}
        path = write_video(tmp_path / name, [np.hstack(pair) for pair in noise], **settings)
    else:
        path = write_bag(tmp_path / name, approach[0], noise)
    whole = list(open_source(path, reading=NO_RIG).frames)
    path.write_bytes(path.read_bytes()[: int(0.62 * path.stat().st_size)])
    *frames, last = open_source(path, reading=NO_RIG).frames
    assert len(whole) == 20
    assert 7 <= len(frames) <= 13
    assert all(np.array_equal(frame.right, true.right) for frame, true in zip(frames, whole, strict=False))
    assert "cut off" in last.message


def test_videos_of_unequal_length(noise, tmp_path):
    images = [left for left, _ in noise[:6]]
    paths = write_video(tmp_path / "a.mkv", images), write_video(tmp_path / "b.mkv", images[:4])
    with pytest.raises(InputError, match="6 frames.*has 4.*--shortest"):
        open_source(*paths, NO_RIG)
    assert [frame.time for frame in open_source(*paths, Reading(None, shortest=True)).frames] == [0, 0.1, 0.2, 0.3]


def test_a_frame_that_one_video_lacks_shifts_nothing(noise, tmp_path):
    images = [left for left, _ in noise[:5]]
    write_video(tmp_path / "a.mkv", images)
    write_video(tmp_path / "b.mkv", images[:2] + images[3:], ticks=[0, 1, 3, 4])
    frames = open_source(tmp_path / "a.mkv", tmp_path / "b.mkv", NO_RIG).frames
    assert [not isinstance(x, Failure) and np.array_equal(x.left, x.right) for x in frames] == [
        True,
        True,
        False,
        True,
        True,
    ]


def test_a_title_in_latin_1_is_no_obstacle(noise, tmp_path):
    path = write_video(tmp_path / "a.avi", [np.hstack(pair) for pair in noise[:2]])
    assert b"Strasse" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Strasse", "Straße ".encode("latin-1")))
    assert [frame.time for frame in open_source(path, reading=NO_RIG).frames] == [0, 0.1]


def test_a_playlist_is_no_video(noise, tmp_path):
    write_video(tmp_path / "other.mkv", noise[0])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    with pytest.raises(InputError, match="no video"):
        open_source(tmp_path / "list.mp4", reading=NO_RIG)


def test_views_out_of_step_are_refused_with_the_way_out(approach, noise, tmp_path):
    path = write_bag(tmp_path / "late.bag", approach[0], noise[:4], late_ns=20 * 10**6)
    with pytest.raises(InputError, match="20.0 ms apart.*--max-skew"):
        list(open_source(path).frames)
    frames = list(open_source(path, reading=Reading(max_skew_ms=25)).frames)
    assert [(frame.time_ns, frame.frame_id) for frame in frames] == [
        (START_NS + n * 10**8, "left_optical") for n in range(4)
    ]


def test_something_else_is_no_bag(tmp_path, street, street_folder):
    for name in ("a.bag", "a.mcap", "a.db3"):
        with pytest.raises(InputError, match="no bag"):
            open_source(shutil.copy(street_folder / "calib.txt", tmp_path / name))


def test_choosing_topics():
    def both(*names):
        return {name.format(side): "sensor_msgs/msg/Image" for name in names for side in ("left", "right")}

    zed = both("/zed/{}/image_rect_gray", "/zed/{}/image_rect_color", "/zed/{}_raw/image_raw_color")
    assert choose_images(zed, ()) == ("/zed/left/image_rect_color", "/zed/right/image_rect_color")
    two_rigs = both("/front/{}/image_raw", "/rear/{}/image_rect")
    with pytest.raises(InputError, match="--topics: /front/left/image_raw,/front/right/image_raw or /rear"):
        choose_images(two_rigs, ())
    with pytest.raises(InputError, match="image topics: /front"):
        choose_images(two_rigs, ("/left", "/right"))


def test_a_live_camera_drops_old_frames(approach, pipeline, monkeypatch, tmp_path):
    rig, pairs = approach

    class Capture:
        grabbed, released, settings = 0, False, {}

        def __init__(self, index):
            self.isOpened, self.set = lambda: index == 3, self.settings.__setitem__

        def grab(self):
            time.sleep(0.001)
            Capture.grabbed += 1
            return True

        def retrieve(self):
            return True, np.hstack(pairs[0])

        def release(self):
            Capture.released = True

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.chdir(tmp_path)
    rig.save("rig.yaml")
    results = perceive(open_source("camera:3"), pipeline)
    next(results)
    while Capture.grabbed < 100:
        time.sleep(0.01)
    assert int(next(results)[0].name) >= 98
    results.close()
    assert Capture.released
    assert Capture.settings[cv2.CAP_PROP_FRAME_WIDTH] == 2 * 828
    with pytest.raises(InputError, match="camera 4 cannot be opened"):
        next(perceive(open_source("camera:4"), pipeline))
