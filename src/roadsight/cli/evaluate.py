"""`roadsight eval`."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from roadsight.cli.console import note, tracked
from roadsight.cli.options import (
    AsJson,
    Calib,
    Correction,
    Device,
    Runtime,
    Size,
    Stereo,
    calibration_of,
    names,
    size_of,
    two_numbers,
)
from roadsight.errors import InputError, about

if TYPE_CHECKING:
    import numpy as np

    from roadsight.evaluation.average_precision import Scores
    from roadsight.rig import Rig

app = typer.Typer(
    no_args_is_help=True, help="Score boxes, depth or a surface against the truth.", rich_markup_mode=None
)


@app.command()
def boxes(
    labels: Annotated[Path, Argument(help="A folder of KITTI label files.")],
    results: Annotated[Path, Argument(help="A folder of KITTI result files, as `run --save kitti` writes.")],
    region: Annotated[
        str | None,
        Option(metavar="SIDExAHEAD", help="Score only so many metres to either side and ahead, such as 5x34."),
    ] = None,
    split: Annotated[Path | None, Option(metavar="FILE", help="Score only the frames that it lists.")] = None,
    open_set: Annotated[bool, Option("--open-set", help="Score every class but the known ones as Unknown.")] = False,
    known: Annotated[
        str | None, Option(metavar="LIST", help="Sets --open-set, whose known classes are Car, Pedestrian and Cyclist.")
    ] = None,
    by_distance: Annotated[bool, Option("--by-distance", help="Also score each band of distance.")] = False,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Draw precision, and AP by distance.")] = None,
    as_json: AsJson = False,
) -> None:
    """Average precision in 2D, from above and in 3D, and orientation, by KITTI's rules."""
    from roadsight.evaluation.average_precision import Region
    from roadsight.evaluation.boxes import Comparison
    from roadsight.evaluation.open_set import PAPER_CLASSES

    within = Region(*two_numbers(region, "--region", "5x34")) if region else None
    comparison = Comparison.read(labels, results, names(known) or (PAPER_CLASSES if open_set else ()), split)
    if missing := comparison.missing:
        note(
            f"{len(missing)} labelled frames, such as {missing[0]}, have no result file. Their objects count as missed."
        )
    scores, bands = comparison.scores(within), comparison.by_distance(within) if by_distance or plots else {}
    if plots:
        from roadsight.evaluation.box_plots import draw_box_plots

        draw_box_plots(scores, bands, plots)
    _print_scores(scores, as_json, bands if by_distance else {})


@app.command()
def left(
    folder: Annotated[Path, Argument(help="A folder with image_2, calib and label_2.")],
    model: Annotated[str, Option(metavar="FILE", help="A model other than the built-in one.")] = "builtin",
    as_json: AsJson = False,
) -> None:
    """2D average precision and orientation of the left-image branch alone."""
    from roadsight.evaluation.left import evaluate_left
    from roadsight.runtime.model_file import model_path

    _print_scores(evaluate_left(folder, model_path(model), tracked), as_json, {})


@app.command()
def depth(
    folder: Annotated[
        Path, Argument(help="A KITTI stereo, DrivingStereo or Middlebury folder, with its true disparity.")
    ],
    results: Annotated[Path | None, Argument(help="Disparity maps to score. By default the matcher is run.")] = None,
    calib: Calib = None,
    stereo: Stereo = "builtin",
    model: Annotated[Path | None, Option(metavar="FILE", help="A trained model, to score its matcher.")] = None,
    protocol: Annotated[
        Literal["full", "paper"], Option(help="`paper` matches at 448x160, and scores that strip at full size.")
    ] = "full",
    size: Size = None,
    maps: Annotated[Path | None, Option(metavar="DIR", help="Draw each frame's errors, and its D1 mask.")] = None,
    correction: Correction = True,
    device: Device = "auto",
    runtime: Runtime = None,
    as_json: AsJson = False,
) -> None:
    """EPE, D1 and RMSE99 of disparity, and AbsRel and RMSE of depth, with 95% intervals."""
    from roadsight.evaluation.depth import evaluate_depth, paper_disparity, stored_estimates
    from roadsight.sources.folders import find_frames

    calibration, frames = calibration_of(calib, corrected=correction), {}
    with suppress(*[InputError] * bool(results)):  # stored maps can be scored without the images
        frames = {files.name: files for files in find_frames(folder)}

    def rig_of(name: str) -> Rig | None:
        with suppress(*[InputError] * (not calib)):
            return calibration.rig_for(frames[name].left or folder if name in frames else folder / name)
        return None

    def matched(name: str) -> np.ndarray:
        if name not in frames:
            raise InputError(f"{folder}: there is truth for {name}, but no pair of images")
        frame = frames[name].read(calibration)
        if protocol == "paper":
            return paper_disparity(pipeline, frame)
        return pipeline(frame.left, frame.right, frame.rig).disparity

    if not results:
        from roadsight.perception.pipeline import Pipeline

        pipeline = Pipeline(model=model, stereo=stereo, size=size_of(size), runtime=runtime, device=device)
    estimate = stored_estimates(results) if results else matched
    scores = asdict(evaluate_depth(folder, estimate, tracked, rig_of, protocol == "paper", maps))
    if as_json:
        print(json.dumps(scores))
        return
    print(f"Means over {scores['frames']} frames, with 95% intervals")
    titles = {
        "epe_px": "EPE, px",
        "d1_percent": "D1, %",
        "rmse99_px": "RMSE99, px",
        "abs_rel": "AbsRel",
        "rmse_m": "RMSE, m",
    }
    for name, (low, high) in scores["intervals"].items():
        print(f"{titles[name]:<12}{scores[name]:8.3f}   {low:.3f} to {high:.3f}")


@app.command()
def surface(
    cloud: Annotated[Path, Argument(help="A PLY, XYZ or LAZ cloud, with z up.")],
    mesh: Annotated[Path, Argument(help="The true surface, in the same frame.")],
    histogram: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the deviations.")] = None,
    as_json: AsJson = False,
) -> None:
    """A cloud's deviation from a mesh, by sampling and by ray tracing."""
    import trimesh

    from roadsight.evaluation.surface import draw_histograms, evaluate_surface
    from roadsight.sources.meshes import read_points, read_scene

    points, parts = read_points(cloud), read_scene(mesh)
    with about(cloud):
        results = evaluate_surface(points, trimesh.util.concatenate(parts))
    if histogram:
        draw_histograms(results, histogram)
    if as_json:
        print(json.dumps({method: asdict(own) for method, own in results.items()}))
        return
    print(f"{'mm':<12}{'mean':>8}{'max':>8}{'std':>8}{'points':>9}{'share':>7}")
    for method, own in results.items():
        print(
            f"{method:<12}{1000 * own.mean:8.1f}{1000 * own.max:8.1f}{1000 * own.std:8.1f}{own.count:9}{own.share:7.0%}"
        )


def _print_scores(scores: Scores, as_json: bool, bands: dict[str, Scores]) -> None:
    for remark in scores.notes:
        note(remark)
    if as_json:
        extra = {band: {"labels": part.counts} | part.table for band, part in bands.items()}
        print(json.dumps(scores.table | ({"by_distance": extra} if bands else {})))
        return
    print(f"{'':<22}{'R40':^24}{'R11':^24}\n{'Class':<12}{'IoU':<5}{'':<5}" + "    easy     mod    hard" * 2)
    for name, overlaps in scores.table.items():
        for overlap, metrics in overlaps.items():
            for metric, values in metrics.items():
                print(
                    f"{name:<12}{overlap:<5}{metric:<5}" + "".join(f"{x:8.2f}" for x in values["R40"] + values["R11"])
                )
    if bands:
        print(f"\n{'R40, moderate (labels)':<24}" + "".join(f"{band + ' m':>14}" for band in bands))
    for figure in scores.headline("3d") if bands else ():
        cells = [(part.headline("3d").get(figure), part.counts.get(figure.split()[0])) for part in bands.values()]
        print(
            f"{figure:<24}" + "".join(f"{f'{ap:.1f} ({n[1]})' if n and ap is not None else '-':>14}" for ap, n in cells)
        )
