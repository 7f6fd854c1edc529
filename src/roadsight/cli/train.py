"""`roadsight train` and `roadsight insert`."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from roadsight.cli.console import note, tracked
from roadsight.cli.options import metres, names
from roadsight.errors import InputError, needs_extra

Folders = Annotated[list[Path], Argument(help="Folders in KITTI's object or tracking layout.")]
Split = Annotated[Path | None, Option(metavar="FILE", help="The frames to use, one to a line.")]
Meshes = Annotated[Path | None, Option(metavar="PATH", help="A mesh with y up, or a folder of them.")]
Seed = Annotated[int, Option(min=0, max=2**31)]


def train(
    data: Folders,
    preset: Annotated[
        str, Option(metavar="NAME|FILE", help="compact, ddstereo, ddstereo-open, ddstereo-small, or YAML.")
    ] = "compact",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For checkpoints and the model. By default runs/PRESET.")
    ] = None,
    split: Split = None,
    val: Annotated[list[Path] | None, Option(metavar="DIR", help="Frames to validate on.")] = None,
    val_split: Annotated[
        Path | None, Option(metavar="FILE", help="Which of those, or of DATA, to validate on.")
    ] = None,
    extra: Annotated[list[Path] | None, Option(metavar="DIR", help="Frames with rendered obstacles.")] = None,
    classes: Annotated[str | None, Option(metavar="LIST", help="The known classes.")] = None,
    meshes: Meshes = None,
    start: Annotated[str | None, Option(metavar="FILE|builtin", help="A model to go on from.")] = None,
    stages: Annotated[str | None, Option(metavar="LIST", help="In the shipped model's recipe, what to train.")] = None,
    effort: Annotated[float, Option(min=0, max=1000, help="A factor on the number of steps.")] = 1.0,
    seed: Seed = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="By default a GPU, if there is one.")] = "auto",
    precision: Annotated[Literal["auto", "float32"], Option(help="By default bfloat16, where it is native.")] = "auto",
    workers: Annotated[int | None, Option(min=0, help="Processes that prepare batches.")] = None,
) -> None:
    """Fine-tune the shipped model, repeat its training, or train DDStereo. Run the same command again to resume."""
    from roadsight.runtime.model_file import model_path

    with needs_extra("train"):
        from roadsight.training.data.labelled import Data
        from roadsight.training.fine_tuning import FineTuning
        from roadsight.training.paper_recipe import PaperRecipe
        from roadsight.training.presets import DDStereoPreset, load_preset, preset_of
        from roadsight.training.processes import Hardware
        from roadsight.training.recipe import SCHEDULES, Corpus, Recipe

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("roadsight").setLevel(logging.WARNING if int(os.environ.get("RANK", 0)) else logging.INFO)
    chosen, hardware = load_preset(preset), Hardware(device, precision, workers)
    first = model_path(start) if start else None
    folders, out = Data(data, split, val or (), val_split, extra or ()), out or Path("runs") / chosen.name
    if isinstance(chosen, DDStereoPreset):
        _refuse("a ddstereo preset", meshes=meshes, stages=stages)
        changes = {"epochs": max(effort * chosen.epochs, 1e-9), "classes": names(classes) or chosen.classes}
        path = PaperRecipe(preset_of(asdict(chosen) | changes), folders, out, first, seed, hardware).run()  # type: ignore[arg-type]
    elif (data[0] / "left-train").is_dir():
        _refuse("the shipped model's recipe", split=split, val=val, val_split=val_split, extra=extra, classes=classes)
        recipe = Recipe(Corpus(data[0]), meshes, out, first, effort, seed, preset=chosen, hardware=hardware)
        path = recipe.run(names(stages) or tuple(SCHEDULES))
    else:
        _refuse("fine-tuning, which keeps the model's shape", stages=stages, preset=preset != "compact")
        path = FineTuning(
            folders, out, first or model_path("builtin"), names(classes), meshes, effort, seed, hardware
        ).run()
    if hardware.accelerator.is_main_process:
        print(path)
    hardware.accelerator.end_training()


def insert(
    data: Folders,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, for the copies.")],
    meshes: Meshes = None,
    label: Annotated[
        str, Option(metavar="NAME", help="Their class. Unknowns are mixed with random shapes.")
    ] = "unknown",
    height: Annotated[str | None, Option(metavar="LENGTH", help="The meshes' true height, such as 70cm.")] = None,
    count: Annotated[int, Option(min=1, max=50, help="The most things in a frame.")] = 4,
    copies: Annotated[int, Option(min=1, max=1000, help="Of each frame.")] = 1,
    split: Split = None,
    seed: Seed = 0,
) -> None:
    """Render obstacles onto the road of real frames, and label them, for training."""
    from roadsight.synthetic.obstacles import Props, load_meshes
    from roadsight.training.data.frames import find_frames, listed
    from roadsight.training.data.inserted import write_inserted

    if (out / "image_2").exists():
        raise InputError(f"{out} holds frames already. Choose a new folder")
    props = Props(load_meshes(meshes), label.lower(), metres(height, "--height") if height else None)
    frames = [frame for folder in data for frame in find_frames(folder)]
    frames = listed(frames, split) if split else frames
    if len({frame.name for frame in frames}) < len(frames):
        raise InputError("two folders have frames of the same name. Give each its own --out")
    if unlabelled := sum(frame.boxes is None for frame in frames):
        note(f"{unlabelled} frames have no labels, so their road users are model-labelled.")
    placed = write_inserted(out, tracked(frames), props, copies, count, seed)
    note(f"Wrote {copies * len(frames)} frames with {placed} rendered things to {out}.")


def _refuse(recipe: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to {recipe}")
