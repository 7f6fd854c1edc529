"""The files of a folder, by name."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from roadsight.errors import InputError
from roadsight.files import read_text

_LARGEST_BYTES = 64 << 20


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


def read_split(path: Path, present: Container[str]) -> list[str]:
    """The names in a split list, one to a line. 0004/000012 is read as 0004_000012."""
    names = {}
    for number, line in enumerate(read_text(path, _LARGEST_BYTES).splitlines(), 1):
        if (name := line.strip().replace("/", "_")) and not name.startswith("#"):
            if name not in present:
                raise InputError(f"{path}: line {number} names {name[:60]!r}, and there is no such frame")
            names[name] = number
    if not names:
        raise InputError(f"{path}: the list is empty")
    return list(names)
