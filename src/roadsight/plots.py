"""Charts as PNG files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roadsight.files import replacing


@contextmanager
def panels(path: Path, count: int, inches: tuple[float, float] = (5, 4)) -> Iterator[list[Axes]]:
    """A row of panels, written to `path` when the block ends."""
    with matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}):
        figure = Figure((inches[0] * count, inches[1]), 110, layout="constrained")
        yield list(figure.subplots(1, count, squeeze=False)[0])
        with replacing(path) as file:
            figure.savefig(file, format="png")
