"""Choosing the working size that holds a frame rate."""

import logging
from collections import deque
from statistics import median

from roadsight.errors import InputError

log = logging.getLogger(__name__)

_STEP, _LEVELS = 0.7, 10  # each level has this share of the pixels of the one before
_SPARE = 0.9  # of a frame's time may be spent
_RECENT, _PATIENCE = 3, 30


class Pace:
    """It steps down at once when frames are late, and up only after a while of time to spare."""

    def __init__(self, fps: float) -> None:
        if not 0 < fps <= 1000:
            raise InputError(f"the frame rate to hold must be above 0 and at most 1000, not {fps:g}")
        self._fps, self._budget_s, self._level = fps, _SPARE / fps, 0
        self._times: deque[float] = deque(maxlen=_PATIENCE)
        self._warned = False

    @property
    def share(self) -> float:
        """Of the usual number of pixels."""
        return _STEP**self._level

    def record(self, seconds: float) -> None:
        self._times.append(seconds)
        if len(self._times) < _RECENT:
            return
        lately, level = median(list(self._times)[-_RECENT:]), self._level
        if lately > self._budget_s:
            if level == _LEVELS - 1 and not self._warned:
                self._warned = True
                log.warning("Even the smallest size gives only %.0f frames a second, not %g.", 1 / lately, self._fps)
            while lately > self._budget_s and level < _LEVELS - 1:
                lately, level = lately * _STEP, level + 1
        elif level and len(self._times) == _PATIENCE and median(self._times) < _STEP * self._budget_s:
            level -= 1
        if level != self._level:
            self._level = level
            self._times.clear()
