"""When frames were taken, and pairing views by that."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from roadsight.errors import InputError
from roadsight.files import read_text
from roadsight.sources.frame import NS

_LARGEST_BYTES = 200 << 20
_MOST_WAITING = 64  # views of one side that wait for the other


def stamp_in_name(stem: str) -> int | None:
    """Nanoseconds from a name that is a Unix time in s, ms, µs or ns, or that ends in a date, as DrivingStereo's do."""
    if re.fullmatch(r"[12]\d{9}(\d{3}){1,3}", stem):
        return int(stem.ljust(19, "0"))
    if re.fullmatch(r"\d{10}\.\d{1,9}", stem):
        return int(Decimal(stem) * NS)
    if date := re.search(r"(\d{4}-[01]\d-[0-3]\d)-([0-2]\d)-([0-5]\d)-([0-5]\d)-(\d{3})$", stem):
        return _nanoseconds("{}T{}:{}:{}.{}".format(*date.groups()))
    return None


def read_stamps(path: Path) -> list[int | None]:
    """KITTI's timestamps.txt or times.txt: a date or seconds on each line, and a blank line for a lost frame."""
    lines = [line.strip() for line in read_text(path, _LARGEST_BYTES).splitlines()]
    stamps = [_nanoseconds(line) if line else None for line in lines]
    if bad := [
        number for number, (line, stamp) in enumerate(zip(lines, stamps, strict=True), 1) if line and stamp is None
    ]:
        raise InputError(f"{path}: line {bad[0]} is neither a date nor seconds")
    return stamps


def _nanoseconds(text: str) -> int | None:
    try:
        return int(np.datetime64(text, "ns").astype(np.int64)) if ":" in text else int(Decimal(text) * NS)
    except ValueError, InvalidOperation, OverflowError:
        return None


def skew_message(apart_ns: int) -> str:
    return (
        f"the views were taken {abs(apart_ns) / 1e6:.1f} ms apart, which bends the depth of all that moves. "
        "Trigger the cameras together, or allow it with --max-skew MS"
    )


def paired_by_time[T](
    views: Iterable[tuple[int, int, T]], skew_ns: int
) -> Iterator[tuple[T | None, T | None, int | None]]:
    """(left, right, None) from a stream of (side, stamp, view), in which side 0 is the left.

    A view without a partner comes with None, and with how far it was from the nearest view of the other side.
    """
    waiting: tuple[deque[tuple[int, T]], ...] = (deque(), deque())
    last: list[int | None] = [None, None]

    def alone(side: int) -> tuple[T | None, T | None, int | None]:
        stamp, view = waiting[side].popleft()
        last[side] = stamp
        others = [other for other in (last[1 - side], *(at for at, _ in waiting[1 - side])) if other is not None]
        apart = min((abs(other - stamp) for other in others), default=None)
        return (None, view, apart) if side else (view, None, apart)

    for side, stamp, view in views:
        waiting[side].append((stamp, view))
        while waiting[0] and waiting[1]:
            if abs(apart := waiting[0][0][0] - waiting[1][0][0]) <= skew_ns:
                (last[0], left), (last[1], right) = waiting[0].popleft(), waiting[1].popleft()
                yield left, right, None
            else:
                yield alone(int(apart > 0))
        if len(waiting[side]) > _MOST_WAITING:
            yield alone(side)
    for side in (0, 1):
        while waiting[side]:
            yield alone(side)
