"""`roadsight model`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from roadsight.cli.console import note
from roadsight.cli.options import AsJson
from roadsight.errors import needs_extra

app = typer.Typer(no_args_is_help=True, help="Describe or export a model.", rich_markup_mode=None)


@app.command()
def info(
    model: Annotated[
        str, Argument(help="A preset's name or file, a model file, a checkpoint, or builtin.")
    ] = "builtin",
    as_json: AsJson = False,
) -> None:
    """Parameters, multiply-adds for a KITTI frame, and the preset."""
    with needs_extra("train"):
        from roadsight.runtime.model_file import model_path
        from roadsight.training import export
        from roadsight.training.models import build, cost
        from roadsight.training.presets import NAMES, load_preset

    path = model_path(model)
    trained = model not in NAMES and path.exists() and path.suffix.lower() not in (".yaml", ".yml")
    network = export.load(path) if trained else build(load_preset(model))
    figures, preset = cost(network), asdict(network.preset)
    if as_json:
        print(json.dumps(figures | {"preset": preset}))
        return
    print(f"# {figures['parameters'] / 1e6:.2f} M parameters, {figures['gmac']:.2f} G multiply-adds")
    print("\n".join(f"{name}: {json.dumps(value)}" for name, value in preset.items() if value is not None))


@app.command("export")
def export_model(
    source: Annotated[Path, Argument(help="A run's folder, or one of its checkpoints.")],
    out: Annotated[Path, Argument(help="The ONNX file to write.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="Training pairs to measure int8 ranges on.")] = None,
) -> None:
    """Write one ONNX file with its classes and preset, checked against PyTorch."""
    with needs_extra("train"):
        from roadsight.training import export
        from roadsight.training.data.frames import find_frames

    export.export(export.load(source), out, find_frames(data) if data else ())
    note(f"Wrote {out}." + ("" if data else " It runs in float32. With --data it would run in int8, which is faster."))
