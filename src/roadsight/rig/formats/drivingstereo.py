"""DrivingStereo's calibrations."""

import numpy as np

from roadsight.rig.formats.parts import camera_of
from roadsight.rig.formats.text import Entries
from roadsight.rig.rig import Rig


def read(entries: Entries) -> Rig | None:
    if "P_rect_101" not in entries:
        return None
    # The half-size files did not halve the translation in P_rect_103, so the baseline comes from T_103.
    baseline = float(np.linalg.norm(entries.array("T_103", 3)))
    return Rig(camera_of(entries.array("P_rect_101", 3, 4)), baseline, entries.size("S_rect_101"))
