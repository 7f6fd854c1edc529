"""`roadsight train`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from roadsight.errors import InputError


def train(
    data: Annotated[Path, Argument(help="The training data, laid out as in docs/training.md.")],
    meshes: Annotated[Path | None, Option(metavar="DIR", help="Obstacle models (.glb, y up).")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For rendered data, checkpoints and the model.")] = Path(
        "runs/compact"
    ),
    start: Annotated[str | None, Option(metavar="FILE|builtin", help="A model to go on from.")] = None,
    stages: Annotated[str, Option(metavar="LIST", help="What to train.")] = "matcher,appearance,foreground,fitter",
    effort: Annotated[float, Option(min=0, help="A factor on every stage's steps.")] = 1.0,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train the `compact` model. Run the same command again to resume."""
    from roadsight.runtime.model_file import BUILTIN

    try:
        from roadsight.training.recipe import Corpus, Recipe
    except ModuleNotFoundError as error:
        raise InputError(f"training needs {error.name}. In the project's folder, run: pip install '.[train]'") from None

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("roadsight").setLevel(logging.INFO)
    first = BUILTIN if start == "builtin" else Path(start) if start else None
    print(Recipe(Corpus(data), meshes, out, first, effort, seed).run(tuple(map(str.strip, stages.split(",")))))
