"""Keeping every core busy. The runtimes, OpenCV and the Numba kernels release the interpreter lock."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="roadsight")


class Aside:
    """`result = aside(work, argument)` starts the work in another thread, and `result()` waits for it."""

    def __init__(self) -> None:
        self.started: list[Future] = []

    def __call__[T](self, work: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        self.started.append(_helpers(os.getpid()).submit(work, *arguments))
        return self.started[-1].result


@contextmanager
def side_by_side() -> Iterator[Aside]:
    """No work outlives the block, even after an error, since the next frame will need its network."""
    aside = Aside()
    try:
        yield aside
    finally:
        wait(aside.started)
