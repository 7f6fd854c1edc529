"""The one exception that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that Roadsight refuses. The message names the file, the cause and the way out."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports that the base install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {error.name}. In the project's folder, run: pip install '.[{extra}]'") from None


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject`, which is usually a path, in front of any refusal from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
