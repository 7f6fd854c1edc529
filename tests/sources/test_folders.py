import pytest

from roadsight import InputError
from roadsight.sources.frames import Calibration, find_frames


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
