"""Progress and notes, which go to standard error, and the parsing that commands share."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from roadsight.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    """File names are part of many messages, so control characters are shown and not obeyed."""
    _console.print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message))


def progress_bar(shown: bool = True) -> Progress:
    return Progress(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=_console, disable=not shown)


def tracked(names: Sequence[str]) -> Iterable[str]:
    with progress_bar() as bar:
        yield from bar.track(names)


def two_numbers(value: str, option: str, example: str) -> tuple[float, float]:
    """Two positive numbers with an x between them."""
    parts = re.fullmatch(r"\s*(\d*\.?\d+)\s*[xX×]\s*(\d*\.?\d+)\s*", value)
    if not parts or min(float(parts[1]), float(parts[2])) <= 0:
        raise InputError(f"{option} takes two positive numbers, such as {example}, not {value!r}")
    return float(parts[1]), float(parts[2])
