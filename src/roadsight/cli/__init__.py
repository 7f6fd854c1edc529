"""The `roadsight` command. Commands parse, call the library and print; each imports what it needs when it runs."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from roadsight.cli import bench, edge, evaluate, measure, model, perceive, rig, train
from roadsight.cli.console import note
from roadsight.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(perceive.demo)
app.command()(perceive.run)
app.command()(measure.measure)
app.command()(edge.upload)
app.command()(edge.serve)
app.add_typer(edge.app, name="map")
app.command()(bench.bench)
app.add_typer(rig.app, name="rig")
app.add_typer(evaluate.app, name="eval")
app.command()(train.train)
app.command()(train.insert)
app.add_typer(model.app, name="model")


def _show_version(asked: bool) -> None:
    if asked:
        print(version("roadsight"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Depth, 3D boxes for known and unknown obstacles, and clean point clouds from a stereo camera."""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="roadsight")
    except InputError as error:
        note(f"Refused: {error}.")
        sys.exit(2)
    except OSError as error:
        note(f"Refused: {error}. Check that the place exists, may be written and has room.")
        sys.exit(2)
