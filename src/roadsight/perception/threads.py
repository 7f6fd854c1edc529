"""Keeping a second core busy between the networks. OpenCV and the Numba kernels release the interpreter lock."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="roadsight")


def both(first: Callable[[], A], second: Callable[[], B] | None) -> tuple[A, B]:
    """The results of two calls that run side by side. Without a second, its result is None."""
    if second is None:
        return first(), None  # type: ignore[return-value]
    later = _helpers(os.getpid()).submit(second)
    try:
        return first(), later.result()
    finally:
        wait([later])  # after an error too, since the next frame will need its network
