"""A run's losses and validation scores, as a table and a picture."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from roadsight.files import write_bytes
from roadsight.plots import panels


def write_curves(history: Sequence[dict[str, float]], checkpoint: Path) -> None:
    names = list(dict.fromkeys(name for row in history for name in row))
    table = csv.DictWriter(text := io.StringIO(), names)
    table.writeheader()
    table.writerows(history)
    write_bytes(checkpoint.with_suffix(".csv"), text.getvalue().encode())
    groups = {"Loss": [n for n in names[1:] if "AP" not in n], "Validation": [n for n in names if "AP" in n]}
    groups = {title: members for title, members in groups.items() if members}
    with panels(checkpoint.with_suffix(".png"), len(groups)) as axes:
        for axis, (title, members) in zip(axes, groups.items(), strict=True):
            for name in members:
                axis.plot(
                    *zip(*((row["step"], row[name]) for row in history if name in row), strict=True), ".-", label=name
                )
            axis.set(title=title, xlabel="step", yscale="symlog" if title == "Loss" else "linear")
            axis.yaxis.set_major_formatter("{x:g}")
            axis.legend(fontsize="small", ncols=2)
