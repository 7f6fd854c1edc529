"""Work that need not be done again at the next start, kept in the user's cache folder."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from roadsight.files import write_bytes


def cache_path(name: str, key: object) -> Path:
    return user_cache_path("roadsight") / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


def cached(name: str, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key. A cache that is damaged, or cannot be written, costs only time."""
    path = cache_path(name, key)
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(content := stored[32:]).digest() == stored[:32]:
            return content
    content = make()
    with suppress(OSError):
        write_bytes(path, hashlib.sha256(content).digest() + content)
    return content
