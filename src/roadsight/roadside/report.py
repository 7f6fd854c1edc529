"""One page of HTML with counts by class, lane and time. It loads nothing from outside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from html import escape
from statistics import median
from typing import Any

Row = dict[str, Any]
_COLOURS = {"motorcycle": "#e69f00", "car": "#0072b2", "van": "#56b4e9", "lorry": "#009e73", "articulated": "#cc79a7"}
_BINS_S = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 86400, 7 * 86400)
_MOST_BINS, _MOST_ROWS = 48, 200
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; max-width: 920px; margin: 2em auto; padding: 0 1em }
h1 { margin-bottom: 0 } h2 { font-size: 1.1em; margin: 1.8em 0 .4em } p { margin: .3em 0; color: #566074 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: .25em .6em; border-bottom: 1px solid #e1e5ec } th { color: #566074 }
th:first-child, td:first-child { text-align: left } .fault { color: #b3122f } text { fill: #566074; font-size: 12px }
i { display: inline-block; width: .75em; height: .75em; margin-right: .4em; border-radius: 2px }
"""


def report(vehicles: Sequence[Row], obstacles: Sequence[Row], faults: Sequence[str], frames: int) -> str:
    partial = sum(row["partial"] for row in vehicles)
    parts = [
        f"<h1>{len(vehicles)} vehicle{'s' * (len(vehicles) != 1)}</h1>",
        f"<p>In {frames} frames. {partial} only partly seen.</p>",
    ]
    parts += [f'<p class="fault">{escape(fault)}.</p>' for fault in faults[:20]]
    if vehicles:
        parts += ["<h2>By class</h2>", _by_class(vehicles)]
    if timed := [row for row in vehicles if row["time"] is not None]:
        parts += ["<h2>By time</h2>", _by_time(timed)]
    for title, rows, folder in (("Obstacles", obstacles, "obstacles"), ("Vehicles", vehicles, "vehicles")):
        if rows:
            more = f"<p>The first {_MOST_ROWS}. {folder}.jsonl has all.</p>" * (len(rows) > _MOST_ROWS)
            parts += [f"<h2>{title}</h2>{more}", _listing(rows[:_MOST_ROWS], folder)]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Roadsight: vehicles</title>'
    return f'<!doctype html><html lang="en">{head}<style>{_STYLE}</style>' + "\n".join(parts) + "</html>\n"


def _table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Titles are text, and cells are markup."""
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    return (
        f"<table><tr>{head}</tr>"
        + "".join(f"<tr>{''.join(f'<td>{x}</td>' for x in row)}</tr>" for row in rows)
        + "</table>"
    )


def _by_class(vehicles: Sequence[Row]) -> str:
    lanes, rows = sorted({str(row["lane"]) for row in vehicles}), []
    for kind, colour in _COLOURS.items():
        own = [row for row in vehicles if row["class"] == kind]
        counts = [sum(str(row["lane"]) == lane for row in own) for lane in lanes]
        whole = [row for row in own if not row["partial"]]
        speeds = [3.6 * row["speed"] for row in own if row["speed"] is not None]
        middles = [
            f"{median(row['length'] for row in whole):.1f}" if whole else "",
            f"{median(speeds):.0f}" if speeds else "",
        ]
        rows.append([f'<i style="background:{colour}"></i>{kind}', len(own), *counts, *middles])
    return _table(["Class", "All", *(f"Lane {lane}" for lane in lanes), "Median length, m", "Median km/h"], rows)


def _by_time(vehicles: Sequence[Row]) -> str:
    first, last = (pick(row["time"] for row in vehicles) for pick in (min, max))
    step = next((step for step in _BINS_S if last - first < step * _MOST_BINS), int(last - first) // _MOST_BINS + 1)
    counts = Counter((int(row["time"] // step - first // step), row["class"]) for row in vehicles)
    bins = int(last // step - first // step) + 1
    most = max(sum(counts[index, kind] for kind in _COLOURS) for index in range(bins))
    width, unit = 860 / max(bins, 8), 150 / most
    shapes = [f'<text x="30" y="{y}" text-anchor="end">{count}</text>' for y, count in ((16, most), (162, 0))]
    for index in range(bins):
        x, y, when = 40 + index * width, 160.0, _clock((first // step + index) * step)
        for kind, colour in _COLOURS.items():
            if count := counts[index, kind]:
                y -= count * unit
                place = f'x="{x:.1f}" y="{y:.1f}" width="{0.85 * width:.1f}" height="{count * unit:.1f}"'
                shapes.append(f'<rect {place} fill="{colour}"><title>{when}: {count} {kind}</title></rect>')
        if index % -(-bins // 6) == 0:
            shapes.append(f'<text x="{x:.1f}" y="178">{when}</text>')
    chart = f'<svg viewBox="0 0 920 185" role="img">{"".join(shapes)}</svg>'
    return f"<p>Vehicles in each {timedelta(seconds=step)}</p>{chart}"


def _clock(seconds: float) -> str:
    if 1e9 < seconds < 1e10:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return str(timedelta(seconds=int(max(seconds, 0))))


def _listing(rows: Sequence[Row], folder: str) -> str:
    def cells(row: Row) -> list[object]:
        when = escape(row.get("frame", "")) if row["time"] is None else _clock(row["time"])
        speed = "" if row["speed"] is None else f"{3.6 * row['speed']:.0f}"
        sizes = [f"{row[key]:.2f}" for key in ("length", "width", "height", "volume")]
        link = f'<a href="{folder}/{row["id"]:06d}.jpg">{row["id"]}</a>'
        return [link, when, escape(str(row["lane"])), row["class"] + " (partly seen)" * row["partial"], *sizes, speed]

    return _table(("Picture", "Time", "Lane", "Class", "Length", "Width", "Height", "m³", "km/h"), map(cells, rows))
