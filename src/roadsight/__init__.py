"""Depth, 3D boxes for known and unknown obstacles, and clean point clouds from a stereo camera.

>>> import roadsight
>>> pipeline = roadsight.Pipeline(roadsight.Rig.load("calib.txt"))
>>> scene = pipeline("left.png", "right.png")
>>> scene.objects, scene.clear_ahead, scene.depth, scene.cloud(clean=True)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from roadsight.errors import InputError
from roadsight.geometry import Box, Boxes, Camera, Cloud, Road
from roadsight.rig import Rig

if TYPE_CHECKING:
    from roadsight.perception.free_space import Corridor
    from roadsight.perception.pipeline import Pipeline
    from roadsight.perception.scene import Scene
    from roadsight.perception.tracker import Tracker
    from roadsight.sources.opening import open_source
    from roadsight.streaming.run import perceive

__all__ = [
    "Box",
    "Boxes",
    "Camera",
    "Cloud",
    "Corridor",
    "InputError",
    "Pipeline",
    "Rig",
    "Road",
    "Scene",
    "Tracker",
    "open_source",
    "perceive",
]
_HOMES = {"Tracker": "perception.tracker", "open_source": "sources.opening", "perceive": "streaming.run"}


def __getattr__(name: str) -> object:
    """Perception loads on first use, so that reading a calibration or scoring boxes does not wait for Numba."""
    if name in __all__:
        return getattr(import_module(f"roadsight.{_HOMES.get(name, 'perception.pipeline')}"), name)
    raise AttributeError(f"module 'roadsight' has no attribute {name!r}")
