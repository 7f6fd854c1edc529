"""Reading users' files within limits, and writing files whole or not at all."""

import io
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from roadsight.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: the file is over the limit of {limit >> 20} MB for its kind")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror.lower() if error.strerror else error}") from None


def read_text(path: Path, limit: int) -> str:
    text = io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), "utf-8-sig", "replace").read()
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. If it is the right file, save it as UTF-8")
    return text


@contextmanager
def replacing(path: Path, incomplete: Callable[[], bool] = lambda: False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends without an error, and vanishes otherwise.

    One that is `incomplete` by then goes beside an older file, and not over it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path.with_suffix(f".partial{path.suffix}") if incomplete() and path.exists() else path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
