"""CSV files as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from roadsight.errors import InputError
from roadsight.files import read_text

_MOST_PREAMBLE = 50


def read_table(path: Path, needed: Sequence[Sequence[str]], limit: int) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers, and cells by their lower-case headings. Each of `needed` lists one column's other names.

    A row with too many cells comes back empty.
    """
    lines = read_text(path, limit).splitlines()
    for start, line in enumerate(lines[:_MOST_PREAMBLE]):
        rows = csv.reader(lines[start:], delimiter=max(",;\t", key=line.count), skipinitialspace=True)
        header = [re.sub(r"\s*[(\[].*", "", name).strip().lower() for name in next(rows, [])]
        if all(set(names) & set(header) for names in needed):
            break
    else:
        raise InputError(f"{path}: the table needs the columns {', '.join(names[0] for names in needed)}")
    for number, row in enumerate(rows, start + 2):
        if any(cell.strip() for cell in row):
            yield number, dict(zip(header, map(str.strip, row), strict=False)) if len(row) <= len(header) else {}


def table_number(cell: str) -> float:
    """With a point or a comma as its decimal mark. NaN if it is no number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return float("nan")


def frame_key(name: str) -> str:
    """Spreadsheets drop the zeros in front of a number."""
    return name.lstrip("0")
