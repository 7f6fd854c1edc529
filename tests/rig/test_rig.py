from dataclasses import replace

import numpy as np
import pytest

from roadsight import Camera, InputError, Rig

RIG = Rig(Camera(720, 720, 610, 173), 0.5)


def test_depth_counts_the_principal_points_offset():
    rig = replace(RIG, disparity_offset_px=16)
    assert rig.depth_at(np.array([20.0, -16, -20])).tolist() == [10, np.inf, np.inf]


@pytest.mark.parametrize("stated", [None, (1242, 375)])
@pytest.mark.parametrize(
    ("size", "fx"), [((1242, 375), 720), ((1241, 376), 720), ((621, 187), 360), ((2484, 750), 1440)]
)
def test_scaled_images_scale_the_intrinsics(stated, size, fx):
    assert replace(RIG, size=stated).for_images(*size).camera.fx == pytest.approx(fx)


def test_a_size_that_the_calibration_cannot_explain_is_refused_with_both_sizes():
    with pytest.raises(InputError, match="1280×720.*1242×375"):
        replace(RIG, size=(1242, 375)).for_images(1280, 720)
    with pytest.raises(InputError, match="931×281.*--calib-size"):
        RIG.for_images(931, 281)
