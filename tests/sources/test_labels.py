import pytest

from roadsight import InputError
from roadsight.sources.labels import format_labels, parse_labels

LINE = "Car 0.1 1 -0.1 10 20 110 70 1.5 1.6 4.0 2.0 1.7 20.0 0.0"


def test_a_line_names_the_middle_of_the_base_in_the_label_frame():
    box = parse_labels([LINE], (-0.06, 0, 0)).boxes[0]
    assert (box.label, box.size, box.box2d) == ("car", (4, 1.6, 1.5), (10, 20, 110, 70))
    assert box.center == pytest.approx((2.06, 0.95, 20))


def test_written_lines_hold_the_same_numbers():
    words = format_labels(parse_labels([LINE], (-0.06, 0, 0)).boxes, (-0.06, 0, 0)).split()
    assert words[0] == "Car"
    assert [float(word) for word in words[3:]] == pytest.approx([*map(float, LINE.split()[3:]), 1], abs=0.005)


@pytest.mark.parametrize("line", [LINE[:-4], LINE.replace(".", ","), LINE + " nan", LINE + " 1 2"])
def test_a_bad_line_is_named(line):
    with pytest.raises(InputError, match="line 3"):
        parse_labels([LINE, "", line])
