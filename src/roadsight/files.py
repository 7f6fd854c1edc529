"""Reading users' files within limits, and writing files whole or not at all."""

import io
import os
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
def replacing(path: Path, incomplete: Callable[[], bool] = lambda: False, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends without an error, and vanishes otherwise.

    One that is `incomplete` by then goes beside an older file, and not over it. One that is `durable` has reached
    the disk when the block ends.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path.with_suffix(f".partial{path.suffix}") if incomplete() and path.exists() else path)
        if durable and os.name == "posix":  # its name is in the folder, which must reach the disk too
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, durable: bool = False) -> None:
    with replacing(path, durable=durable) as file:
        file.write(content)
