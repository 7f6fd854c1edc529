import pytest

from roadsight import InputError
from roadsight.sources.calibration import Calibration
from roadsight.sources.folders import find_frames, open_files


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def listed(frames):
    return [(frame.name, frame.left and frame.left.name, frame.right and frame.right.name) for frame in frames]


def test_a_missing_image_does_not_shift_the_pairs(tmp_path):
    touch(tmp_path, "left/1.png", "left/2.png", "left/10.png", "left/._1.png", "left/Thumbs.db")
    touch(tmp_path, "right/1.JPG", "right/10.png", "right/11.png")
    assert listed(find_frames(tmp_path)) == [
        ("1", "1.png", "1.JPG"),
        ("2", "2.png", None),
        ("10", "10.png", "10.png"),
        ("11", None, "11.png"),
    ]


@pytest.mark.parametrize(("left", "right"), [("left{}", "right{}"), ("{}_L", "{}_R")])
def test_patterns_pair_names_that_differ_by_side(tmp_path, left, right):
    touch(tmp_path, *(f"{side.format(n)}.png" for side in (left, right) for n in (1, 2)))
    frames = find_frames(tmp_path / f"{left.format('*')}.png", tmp_path / f"{right.format('*')}.png")
    assert listed(frames) == [(left.format(n), f"{left.format(n)}.png", f"{right.format(n)}.png") for n in (1, 2)]


def test_what_cannot_be_paired_is_refused(tmp_path):
    touch(tmp_path, "a/1.png", "b/2.png", "c/1.png", "c/1.jpg")
    for arguments, cause in ((("a", "b"), "no right image"), (("a", "c"), "same frame"), (("a",), "no stereo pairs")):
        with pytest.raises(InputError, match=cause):
            find_frames(*(tmp_path / name for name in arguments))


@pytest.mark.parametrize(
    ("folder", "count", "baseline"),
    [("kitti-val", 115, 0.533), ("kitti2015", 14, 0.533), ("drivingstereo", 10, 0.545), ("middlebury/Piano", 1, 0.178)],
)
def test_data_sets_are_found_with_their_calibrations(data, folder, count, baseline):
    frames = find_frames(data / folder)
    assert len(frames) == count
    assert frames[0].read(Calibration()).rig.baseline_m == pytest.approx(baseline, abs=0.001)


def test_stamps_in_names_pair_by_time(tmp_path):
    start = 1_403_636_579_000_000_000
    touch(tmp_path, *(f"cam0/data/{start + step * 50_000_000}.png" for step in range(3)))
    touch(tmp_path, *(f"cam1/data/{start + step * 50_000_000 + 900_000}.png" for step in (0, 2)))
    frames = find_frames(tmp_path)
    assert [(frame.time_ns - start, bool(frame.right)) for frame in frames] == [
        (0, True),
        (50_000_000, False),
        (100_000_000, True),
    ]
    with pytest.raises(InputError, match="0.9 ms apart.*--max-skew"):
        find_frames(tmp_path, skew_ns=100_000)[0].read(None)


@pytest.mark.parametrize(
    ("files", "source", "calibration", "times"),
    [
        ("image_2/{}.png image_3/{}.png calib/{}.txt", ".", "calib/000000.txt", [None, None]),
        ("00/image_0/{}.png 00/image_1/{}.png 00/calib.txt 00/times.txt", "00", "00/calib.txt", [0, 103_000_000]),
        (
            "image_02/0004/{}.png image_03/0004/{}.png calib/0004.txt",
            "image_02/0004",
            "calib/0004.txt",
            [0, 100_000_000],
        ),
    ],
    ids=["object", "odometry", "tracking"],
)
def test_kitti_layouts(tmp_path, files, source, calibration, times):
    touch(tmp_path, *(name.format(f"{number:06d}") for name in files.split() for number in (0, 1)))
    for path in tmp_path.rglob("times.txt"):
        path.write_text("0.000000e+00\n1.030000e-01\n")
    frames = find_frames(tmp_path / source)
    assert [frame.time_ns for frame in frames] == times
    assert Calibration().files_for(frames[0].left) == (tmp_path / calibration,)
    assert open_files(frames, None).sequence == (times[0] is not None)
