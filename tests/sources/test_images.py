import cv2
import numpy as np
import pytest
from PIL import Image

from roadsight import InputError
from roadsight.sources.disparity_files import read_disparity
from roadsight.sources.images import as_image, as_pair


@pytest.fixture
def image(rng):
    return rng.integers(0, 256, (48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    "stored",
    [
        lambda bgr: bgr,
        lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
        lambda bgr: bgr.astype(np.uint16) * 257,
        lambda bgr: bgr.astype(np.uint16) * 16,
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_every_depth_gives_the_eight_bit_image(tmp_path, image, stored, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), stored(image[..., ::-1]))
    assert np.array_equal(as_image((tmp_path / f"a{suffix}").rename(tmp_path / f"straße 1{suffix}")), image)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6, 0.95])
def test_a_truncated_file_is_refused(tmp_path, image, suffix, kept):
    content = cv2.imencode(suffix, image)[1].tobytes()
    (tmp_path / f"cut{suffix}").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match="cut.*broken"):
        as_image(tmp_path / f"cut{suffix}")


@pytest.mark.parametrize("side", [6400, 20000])
def test_over_forty_megapixels_is_refused(tmp_path, side):
    Image.new("1", (side, side)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="40 megapixels"):
        as_image(tmp_path / "huge.png")


def test_arrays_that_are_no_pair(image):
    for right, cause in ((image[:40], "64×48.*64×40"), (image / 255, "uint8"), (image.transpose(2, 0, 1), "channels")):
        with pytest.raises(InputError, match=cause):
            as_pair(image, right)


def test_pfm_rows_run_upwards_and_only_the_scales_sign_counts(tmp_path):
    (tmp_path / "d.pfm").write_bytes(b"Pf\n2 2\n-0.0039\n" + np.array([3, np.inf, 1, 2], "<f4").tobytes())
    assert np.array_equal(read_disparity(tmp_path / "d.pfm"), [[1, 2], [3, np.nan]], equal_nan=True)
