"""A writer for each output format, and the pictures."""

from collections.abc import Callable

from roadsight.perception.scene import Scene
from roadsight.sources.frame import StereoFrame

Write = Callable[[StereoFrame, Scene], object]
