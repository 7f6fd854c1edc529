"""The server's files, in a folder or on any fsspec store. Their names are the server's own, and never a client's."""

import io
import shutil
from contextlib import suppress
from pathlib import Path

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from roadsight.errors import InputError
from roadsight.files import write_bytes

_RESERVE_BYTES = 256 << 20  # so that the frames already taken can still be fused


class Files:
    def __init__(self, url: str) -> None:
        try:
            self._store, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise InputError(f"the store {url.partition(':')[0]}: {error}") from None
        self.url, self._local = url, isinstance(self._store, LocalFileSystem)

    def read(self, name: str) -> bytes:
        return self._store.cat_file(f"{self._root}/{name}")

    def write(self, name: str, content: bytes) -> None:
        """Whole and durable on return. An object store's write is so by itself."""
        if self._local:
            write_bytes(Path(self._root, name), content, durable=True)
        else:
            self._store.pipe_file(f"{self._root}/{name}", content)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._store.rm_file(f"{self._root}/{name}")

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(io.BytesIO(self.read(name))) as arrays:
            return dict(arrays)

    def write_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
        self.write(name, content.getvalue())

    def is_full(self) -> bool:
        return self._local and Path(self._root).exists() and shutil.disk_usage(self._root).free < _RESERVE_BYTES


def upload_name(upload: str) -> str:
    return f"uploads/{upload[:2]}/{upload}.upload"


def frame_name(upload: str) -> str:
    return f"frames/{upload[:2]}/{upload}.npz"


def tile_name(tile: str) -> str:
    return f"tiles/{tile}.npz"
