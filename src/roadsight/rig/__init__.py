"""The stereo rig, and a reader for each calibration format."""

from roadsight.rig.rig import Rig

__all__ = ["Rig"]
