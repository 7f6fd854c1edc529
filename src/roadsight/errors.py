"""The one exception that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that Roadsight refuses. The message names the file, the cause and the way out."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject`, which is usually a path, in front of any refusal from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
