"""The files of a folder, by name."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from roadsight.errors import InputError


def files_by_stem(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder")
    return by_stem(folder.iterdir(), suffixes)


def by_stem(paths: Iterable[Path], suffixes: Sequence[str]) -> dict[str, Path]:
    """Those with one of these suffixes, in order of name, without hidden files. A name must not stand twice."""
    files: dict[str, Path] = {}
    for path in sorted(paths):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            if path.stem in files:
                raise InputError(f"{files[path.stem]} and {path} would be the same frame. Keep one of them")
            files[path.stem] = path
    return files
