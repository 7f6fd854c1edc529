"""`roadsight measure`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from roadsight.cli import options as o
from roadsight.cli.console import note, progress_bar

_STEREO_HELP = "outline needs no weights. With sgbm, builtin, edges or FILE.onnx, that matcher's answers count too."


def measure(
    site: Annotated[Path, Argument(help="The site file.")],
    out: o.Out = Path("roadsight-out"),
    stereo: Annotated[str, Option(metavar="NAME|FILE", help=_STEREO_HELP)] = "outline",
    device: o.Device = "auto",
    as_json: o.AsJson = False,
) -> None:
    """Count, measure and classify the vehicles that pass under a gantry."""
    from roadsight.roadside.measuring import Measuring
    from roadsight.roadside.results import write_results
    from roadsight.roadside.site import Site

    loaded = Site.load(site)
    note("Learning the road.")
    measuring = Measuring(loaded, stereo, device)
    for remark in measuring.notes:
        note(remark)
    with progress_bar() as bar:
        task = bar.add_task("", total=measuring.count or None)
        counts = write_results(measuring, out, lambda: bar.advance(task))
    for fault in counts.faults:
        note(f"{fault}.")
    if as_json:
        print(json.dumps(asdict(counts), default=str))
    note(f"Vehicles: {counts.vehicles}. Obstacles: {counts.obstacles}. Open {counts.folder / 'report.html'}.")
    raise typer.Exit(130 if counts.interrupted else 1 if counts.faults else 0)
