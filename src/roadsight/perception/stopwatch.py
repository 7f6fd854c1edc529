"""Where one frame's time goes."""

import time
from collections import Counter
from collections.abc import Sequence

from roadsight.runtime.engine import Engine


class Stopwatch:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self.laps: dict[str, float] = {}
        self._engines, self._mark = engines, time.perf_counter()
        self._before, self._compilations = self._in_networks(), [engine.compilations for engine in engines]

    def lap(self, name: str) -> None:
        last, self._mark = self._mark, time.perf_counter()
        self.laps[name] = self._mark - last

    @property
    def networks(self) -> dict[str, float]:
        """The part of the laps that each network took."""
        return dict(self._in_networks() - self._before)

    @property
    def compiled(self) -> bool:
        """Whether a network had to be prepared, so that the laps say nothing of the next frame."""
        return self._compilations != [engine.compilations for engine in self._engines]

    def _in_networks(self) -> Counter[str]:
        return sum((Counter(engine.seconds) for engine in self._engines), Counter())
