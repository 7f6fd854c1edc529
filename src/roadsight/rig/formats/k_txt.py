"""FoundationStereo's K.txt: the nine numbers of the intrinsic matrix, and then the baseline."""

import re

import numpy as np

from roadsight.errors import InputError
from roadsight.rig.formats.parts import camera_of, metres_per_unit
from roadsight.rig.formats.text import numbers
from roadsight.rig.rig import Rig

_WIDEST_M = 5.0  # a larger number is more likely centimetres or millimetres


def read(text: str, unit: str | None) -> Rig | None:
    text = re.sub(r"#.*", "", text)
    if not re.match(r"[\s\[]*[-+.]?\d", text):
        return None
    values = numbers(text, "a K.txt")
    if len(values) != 10 or not np.array_equal(values[[3, 6, 7, 8]], [0, 0, 0, 1]):
        raise InputError(
            f"a K.txt holds `fx 0 cx 0 fy cy 0 0 1` and then the baseline, with points as decimal marks, "
            f"and these {len(values)} numbers are not that"
        )
    return Rig(camera_of(values[:9].reshape(3, 3)), float(values[9]) * metres_per_unit(unit, values[9], _WIDEST_M))
