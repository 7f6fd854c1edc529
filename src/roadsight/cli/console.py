"""Progress and notes, which go to standard error."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    """File names are part of many messages, so control characters are shown and not obeyed."""
    _console.print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message))


def progress_bar(shown: bool = True) -> Progress:
    return Progress(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=_console, disable=not shown)


def tracked[T](items: Sequence[T]) -> Iterable[T]:
    with progress_bar() as bar:
        yield from bar.track(items)
