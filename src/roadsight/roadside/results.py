"""Writing what was measured. Nothing in the folder changes until all of it is ready."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from roadsight.files import write_bytes
from roadsight.outputs.clouds import ply
from roadsight.roadside.measuring import Measuring
from roadsight.roadside.pictures import draw_vehicle
from roadsight.roadside.report import Row, report
from roadsight.roadside.vehicles import OBSTACLE
from roadsight.sources.images import encode_image

_COLUMNS = (
    "id",
    "time",
    "lane",
    "class",
    "length",
    "width",
    "height",
    "volume",
    "speed",
    "partial",
    "direction",
    "x",
    "y",
    "frame",
)


@dataclass(frozen=True)
class Counts:
    frames: int
    vehicles: int
    obstacles: int
    faults: list[str]
    interrupted: bool
    folder: Path


def write_results(measuring: Measuring, folder: Path, on_frame: Callable[[], None] = lambda: None) -> Counts:
    """Measure the whole site. After Ctrl-C, what there is goes into `partial`, if the folder holds older results."""
    folder.mkdir(parents=True, exist_ok=True)
    rows: dict[str, list[Row]] = {"vehicles": [], "obstacles": []}
    interrupted = False
    with TemporaryDirectory(".part", ".", folder) as name:
        stage = Path(name)
        try:
            for vehicle in measuring.vehicles(on_frame):
                group = "obstacles" if vehicle.kind == OBSTACLE else "vehicles"
                number = len(rows[group]) + 1
                write_bytes(stage / group / f"{number:06d}.ply", ply(vehicle.cloud()))
                write_bytes(stage / group / f"{number:06d}.jpg", encode_image(draw_vehicle(vehicle, number), ".jpg"))
                rows[group].append(vehicle.row(number))
        except KeyboardInterrupt:
            interrupted = True
        faults = measuring.faults + ["The measurement was stopped before the end"] * interrupted
        for group, own in rows.items():
            own.sort(key=lambda row: row["time"] or 0)
            write_bytes(
                stage / f"{group}.jsonl", "".join(json.dumps(row, allow_nan=False) + "\n" for row in own).encode()
            )
        write_bytes(stage / "vehicles.csv", _csv(rows["vehicles"]))
        write_bytes(stage / "road.ply", ply(measuring.road()))
        write_bytes(
            stage / "report.html", report(rows["vehicles"], rows["obstacles"], faults, measuring.frames).encode()
        )
        folder = folder / "partial" if interrupted and (folder / "vehicles.jsonl").exists() else folder
        _move_in(stage, folder)
    return Counts(
        measuring.frames, len(rows["vehicles"]), len(rows["obstacles"]), measuring.faults, interrupted, folder
    )


def _move_in(stage: Path, folder: Path) -> None:
    """An earlier run's numbered files go, so that none is taken for this run's."""
    for group in ("vehicles", "obstacles"):
        for suffix in ("jpg", "ply"):
            for old in folder.glob(f"{group}/{'[0-9]' * 6}.{suffix}"):
                old.unlink()
    for path in [path for path in stage.rglob("*") if path.is_file()]:
        (target := folder / path.relative_to(stage)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)


def _csv(rows: list[Row]) -> bytes:
    def inert(value: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value

    table = csv.writer(text := io.StringIO())
    table.writerows([_COLUMNS, *([inert(row.get(key)) for key in _COLUMNS] for row in rows)])
    return text.getvalue().encode("utf-8")
