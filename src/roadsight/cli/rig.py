"""`roadsight rig`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from roadsight.cli import options as o
from roadsight.cli.console import note
from roadsight.errors import InputError
from roadsight.files import write_bytes
from roadsight.rig import Rig

if TYPE_CHECKING:
    from roadsight.calibration.board import Board
    from roadsight.calibration.calibrate import BoardCalibration
    from roadsight.sources.calibration import Calibration
    from roadsight.sources.frame import StereoFrame

app = typer.Typer(no_args_is_help=True, help="Show, calibrate, check and refine a rig.", rich_markup_mode=None)

Size = Annotated[
    str, Option("--board", metavar="COLUMNSxROWS", help="A chessboard's inner corners, or a ChArUco board's squares.")
]
Square = Annotated[str, Option(metavar="LENGTH", help="A square's side as printed, such as 24.5mm.")]
Charuco = Annotated[str | None, Option(metavar="DICTIONARY", help="The markers of a ChArUco board, such as 5x5_100.")]
Marker = Annotated[str | None, Option(metavar="LENGTH", help="A ChArUco marker's side. By default 3/4 of a square.")]
RigFile = Annotated[Path, Option(metavar="FILE", help="The rig file to write.")]
_BOARD_FRAMES, _SCENE_FRAMES = 80, 8


@app.command()
def show(
    files: Annotated[list[Path], Argument(help="A calibration, in one file or two.")],
    unit: o.Unit = None,
    lens: o.LensModel = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write it as a Roadsight rig file.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """What a calibration says."""
    rig = Rig.load(*files, unit=unit, lens=lens)
    if out:
        rig.save(out)
    lines = [_described(mode) for mode in (rig, *rig.modes)] + ["It has a disparity correction."] * bool(rig.correction)
    _print(as_json, _rig_values(rig), lines)


@app.command()
def board(
    size: Size = "9x6",
    square: Square = "24mm",
    charuco: Charuco = None,
    paper: Annotated[str, Option(metavar="a4|a3|a2|a1|a0|letter")] = "a4",
    out: Annotated[Path, Option(metavar="FILE", help="A .pdf or .png file.")] = Path("board.pdf"),
) -> None:
    """Make a board to print at its true size."""
    if out.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{out}: the board can be a .pdf or a .png file")
    write_bytes(out, _board(size, square, charuco, None).printed(paper.lower(), out.suffix[1:].upper()))
    note(f"Wrote {out}. Print it at 100%, stick it to something flat, and measure its bar.")


@app.command()
def calibrate(
    source: o.Source,
    size: Size,
    square: Square,
    right: o.Right = None,
    out: RigFile = Path("rig.yaml"),
    charuco: Charuco = None,
    marker: Marker = None,
    lens: o.LensModel = None,
    topics: o.Topics = None,
    max_skew: o.MaxSkew = 5.0,
    shortest: o.Shortest = False,
    as_json: o.AsJson = False,
) -> None:
    """Calibrate a pair from views of a board."""
    frames = _frames(source, right, None, topics, max_skew, shortest, _BOARD_FRAMES)
    result = _calibrated(
        ((frame.name, (frame.left, frame.right)) for frame in frames), _board(size, square, charuco, marker), lens
    )
    result.rig.save(out)
    _report_calibration(result, _rig_values(result.rig), out, as_json)


@app.command("lens")
def one_lens(
    source: Annotated[str, Argument(help="One camera's views of a board: a folder, a quoted pattern or a video.")],
    size: Size,
    square: Square,
    out: Annotated[Path, Option(metavar="FILE", help="The lens file to write.")],
    charuco: Charuco = None,
    marker: Marker = None,
    lens: o.LensModel = None,
    as_json: o.AsJson = False,
) -> None:
    """Calibrate one lens alone, for `rig pose`."""
    from roadsight.rig.formats.native import save_lens
    from roadsight.sources.opening import single_views

    views, count = single_views(source)
    views = islice(views, 0, None, (count or 0) // _BOARD_FRAMES + 1)
    result = _calibrated(((name, (image,)) for name, image in views), _board(size, square, charuco, marker), lens)
    (found,) = result.fit.lenses
    save_lens(found, result.sightings.size, out)
    _report_calibration(result, {"model": found.model, **asdict(found.camera)}, out, as_json)


@app.command()
def pose(
    source: o.Source,
    left_lens: Annotated[Path, Option(metavar="FILE", help="From `rig lens`.")],
    right_lens: Annotated[Path, Option(metavar="FILE")],
    baseline: Annotated[str, Option(metavar="LENGTH", help="Measured from lens to lens, such as 3.6m.")],
    right: o.Right = None,
    out: RigFile = Path("rig.yaml"),
    topics: o.Topics = None,
    max_skew: o.MaxSkew = 5.0,
    shortest: o.Shortest = False,
    as_json: o.AsJson = False,
) -> None:
    """Make a rig of two lenses that are too far apart for one board, from the scene that they share."""
    from roadsight.calibration.scene_pose import pose_from_scene
    from roadsight.rig.formats import read_lens

    (first, size), (second, other_size) = read_lens(left_lens), read_lens(right_lens)
    baseline_m = o.metres(baseline, "--baseline")
    pairs = [
        (frame.left, frame.right) for frame in _frames(source, right, None, topics, max_skew, shortest, _SCENE_FRAMES)
    ]
    if len(found := {size, other_size, *(view.shape[1::-1] for pair in pairs for view in pair)}) > 1:
        raise InputError(
            f"the lens files and the images must have one size, and have {' and '.join(f'{w}×{h}' for w, h in found)}"
        )
    result = pose_from_scene(pairs, first, second, baseline_m)
    result.rig.save(out)
    lines = [_described(result.rig), f"{result.matches} features agree with it to {result.rms_px:.2f} px."]
    _print(as_json, _rig_values(result.rig) | {"matches": result.matches, "rms_px": result.rms_px}, lines)
    note(f"Wrote {out}.")


@app.command()
def check(
    source: o.Source,
    right: o.Right = None,
    calib: o.Calib = None,
    out: o.Out = Path("roadsight-out"),
    calib_size: o.CalibSize = None,
    unit: o.Unit = None,
    lens: o.LensModel = None,
    topics: o.Topics = None,
    max_skew: o.MaxSkew = 5.0,
    shortest: o.Shortest = False,
    as_json: o.AsJson = False,
) -> None:
    """Check row error, order and exposure, and give the usable range. The exit status is 1 if there is a fault."""
    from roadsight.calibration.check import check as check_frames
    from roadsight.outputs.rig_pictures import draw_check
    from roadsight.sources.images import encode_image

    calibration = o.calibration_of(calib, unit, lens, calib_size)
    report = check_frames(_frames(source, right, calibration, topics, max_skew, shortest, _SCENE_FRAMES))
    write_bytes(out / "rig-check.png", encode_image(draw_check(report), ".png"))
    values = {name: value for name, value in vars(report).items() if name not in ("views", "landmarks")}
    _print(as_json, values, (report.faults or ["No fault was found."]) + report.findings)
    note(f"Wrote {out / 'rig-check.png'}.")
    raise typer.Exit(1 if report.faults else 0)


@app.command()
def refine(
    source: o.Source,
    right: o.Right = None,
    lidar: Annotated[
        Path | None, Option(metavar="DIR", help="Scans in KITTI's .bin format, named as the frames.")
    ] = None,
    lidar_pose: Annotated[
        Path | None, Option(metavar="FILE", help="A 3x4 matrix from the LiDAR into the left camera.")
    ] = None,
    distances: Annotated[Path | None, Option(metavar="FILE", help="A CSV file of frame, u, v and distance_m.")] = None,
    calib: o.Calib = None,
    out: RigFile = Path("rig.yaml"),
    calib_size: o.CalibSize = None,
    unit: o.Unit = None,
    lens: o.LensModel = None,
    topics: o.Topics = None,
    max_skew: o.MaxSkew = 5.0,
    shortest: o.Shortest = False,
    stereo: o.Stereo = "builtin",
    as_json: o.AsJson = False,
) -> None:
    """Fit the rig's disparity correction to LiDAR scans or measured distances."""
    from roadsight.calibration.refine import refine as refine_rig
    from roadsight.perception.pipeline import Pipeline
    from roadsight.sources.measurements import lidar_truth, table_truth

    calibration = o.calibration_of(calib, unit, lens, calib_size)
    if lidar and not distances:
        truth = lidar_truth(lidar, lidar_pose, calibration)
    elif distances and not lidar:
        truth = table_truth(distances)
    else:
        raise InputError("give either --lidar or --distances")
    frames = _frames(source, right, calibration, topics, max_skew, shortest, None)
    result = refine_rig(frames, truth, Pipeline(model=None, stereo=stereo))
    result.rig.save(out)
    values = vars(result) | {"correction": result.rig.correction}
    line = (
        f"Median disparity error at {result.samples} points: from {result.before_px:.2f} to {result.after_px:.2f} px."
    )
    _print(as_json, {name: value for name, value in values.items() if name != "rig"}, [line])
    note(f"Wrote {out}.")


def _frames(
    source: str,
    right: str | None,
    calibration: Calibration | None,
    topics: str | None,
    skew: float,
    shortest: bool,
    most: int | None,
) -> Iterator[StereoFrame]:
    from roadsight.sources.opening import Reading, open_source, spread

    opened = open_source(source, right, Reading(calibration, o.names(topics), None, skew, shortest))
    return spread(opened, most, lambda failure: note(f"Skipped {failure.name}: {failure.message}."))


def _board(size: str, square: str, charuco: str | None, marker: str | None) -> Board:
    from roadsight.calibration.board import Board

    (columns, rows), square_m = o.two_numbers(size, "--board", "9x6"), o.metres(square, "--square")
    return Board(
        round(columns), round(rows), square_m, charuco, o.metres(marker, "--marker") / square_m if marker else 0.75
    )


def _calibrated(views: Iterable[Any], board: Board, lens: Any) -> BoardCalibration:
    from roadsight.calibration.calibrate import calibrate, sight

    return calibrate(sight(views, board), (lens,) if lens else ("pinhole", "fisheye"))


def _report_calibration(result: BoardCalibration, values: dict[str, Any], out: Path, as_json: bool) -> None:
    from roadsight.outputs.rig_pictures import draw_calibration
    from roadsight.sources.images import encode_image

    picture = out.with_name(f"{out.stem}-coverage.png")
    write_bytes(picture, encode_image(draw_calibration(result), ".png"))
    values |= {
        name: getattr(result, name) for name in ("rms_px", "row_error_px", "held_out_px", "dropped", "moved", "advice")
    }
    _print(
        as_json,
        values | {"views": result.views, "missed": result.sightings.missed},
        result.summary + result.advice,
    )
    note(f"Wrote {out} and {picture}.")


def _rig_values(rig: Rig) -> dict[str, Any]:
    return {
        "baseline_m": rig.baseline_m,
        "model": rig.model,
        **asdict(rig.camera),
        "size": rig.size,
        "correction": rig.correction,
    }


def _described(rig: Rig) -> str:
    size = f"{rig.size[0]}x{rig.size[1]}" if rig.size else "no stated size"
    return f"A {rig.model} pair, {size}: baseline {rig.baseline_m:.4f} m, fx {rig.camera.fx:.1f} px."


def _print(as_json: bool, values: dict[str, Any], lines: list[str]) -> None:
    print(json.dumps(values) if as_json else "\n".join(lines))
