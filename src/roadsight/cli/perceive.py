"""`roadsight run` and `roadsight demo`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from roadsight.cli.console import AsJson, note, progress_bar, two_numbers
from roadsight.errors import InputError

if TYPE_CHECKING:
    from roadsight.perception.pipeline import Pipeline
    from roadsight.perception.scene import Scene
    from roadsight.sources.frames import Calibration, FrameFiles

Out = Annotated[Path, Option(metavar="DIR", help="Where the results go.")]
Stereo = Annotated[str, Option(metavar="builtin|sgbm", help="The matcher.")]
Calib = Annotated[Path | None, Option(metavar="FILE", help="The calibration, or a folder with one a frame.")]
Correction = Annotated[bool, Option(help="Apply the rig's disparity correction, which KITTI's colour pair has.")]
Runtime = Annotated[
    Literal["openvino", "onnxruntime"] | None, Option(help="By default OpenVINO on x86, else ONNX Runtime.")
]


def run(
    source: Annotated[str, Argument(help="A folder with both views, or the left image, folder or quoted pattern.")],
    right: Annotated[str | None, Argument(help="The right image, folder or quoted pattern.")] = None,
    calib: Calib = None,
    out: Out = Path("roadsight-out"),
    save: Annotated[
        list[str] | None,
        Option(
            metavar="LIST",
            help="Any of objects, picture, cloud, clean-cloud, disparity and kitti, with commas between. "
            "By default objects and picture, and cloud too for one pair.",
        ),
    ] = None,
    stereo: Stereo = "builtin",
    model: Annotated[
        str, Option(metavar="FILE|none", help="The detector. `none` finds unnamed obstacles.")
    ] = "builtin",
    corridor: Annotated[str, Option(metavar="WxH", help="The space ahead that must be free, in metres.")] = "3x2",
    min_height: Annotated[
        float | None,
        Option(metavar="M", help="The lowest thing that blocks it. By default 0.15 for a car, 0.04 for a robot."),
    ] = None,
    calib_size: Annotated[str | None, Option(metavar="WxH", help="The image size that the calibration is for.")] = None,
    unit: Annotated[Literal["m", "cm", "mm"] | None, Option(help="The unit of the baseline in a K.txt.")] = None,
    correction: Correction = True,
    device: Annotated[Literal["auto", "cpu"], Option(help="Both mean the CPU.")] = "auto",
    runtime: Runtime = None,
    as_json: AsJson = False,
) -> None:
    """Depth, 3D boxes, free space and clouds from rectified stereo pairs."""
    from roadsight.perception.pipeline import Corridor, Pipeline
    from roadsight.sources.frames import Calibration, find_frames

    frames = find_frames(source, right)
    size = two_numbers(calib_size, "--calib-size", "1280x720") if calib_size else None
    calibration = Calibration(calib, unit, size and (max(1, round(size[0])), max(1, round(size[1]))), correction)
    space = Corridor(*two_numbers(corridor, "--corridor", "3x2"), min_height)
    outputs = [name.strip().lower() for names in save or () for name in names.split(",") if name.strip()]
    outputs = outputs or ["objects", "picture", *["cloud"] * (len(frames) == 1)]
    pipeline = Pipeline(model=model, stereo=stereo, corridor=space, runtime=runtime)
    _perceive(frames, pipeline, out, outputs, calibration, as_json)


def demo(out: Out = Path("roadsight-out"), as_json: AsJson = False) -> None:
    """Render a street and perceive it. Needs no camera, data or network."""
    from roadsight.perception.pipeline import Pipeline
    from roadsight.sources.frames import Calibration, find_frames
    from roadsight.synthetic.demo import write_demo_pair

    note("Rendering a street. The first run also compiles for this processor, which takes up to a minute.")
    write_demo_pair(out / "input")
    _perceive(
        find_frames(out / "input"),
        Pipeline(),
        out,
        ["objects", "picture", "cloud", "clean-cloud"],
        Calibration(),
        as_json,
    )
    note(f"Open {out / 'picture' / 'street.jpg'}.")


def _perceive(
    frames: "list[FrameFiles]",
    pipeline: "Pipeline",
    out: Path,
    outputs: list[str],
    calibration: "Calibration",
    as_json: bool,
) -> None:
    from roadsight.streaming.run import run as run_frames

    if calibration.path and not calibration.path.is_dir():  # a fault in it would fail every frame alike
        calibration.rig_for(frames[0].left or Path())
    said: set[str] = set()

    def report(name: str, result: "Scene | InputError") -> None:
        bar.advance(task)
        if isinstance(result, InputError):
            if len(frames) > 1:
                note(f"Skipped {name}: {result}.")
            return
        for kind, remark in _remarks(result).items():
            if kind not in said:
                said.add(kind)
                note(remark)
        if len(frames) == 1 and not as_json:
            print(_description(result))

    with progress_bar(len(frames) > 1) as bar:
        task = bar.add_task("", total=len(frames))
        summary = run_frames(frames, pipeline, out, outputs, calibration, report)
    if as_json:
        print(json.dumps({"out": str(out), **asdict(summary)}))
    faults = "".join(
        f", {count} {kind}" for kind, count in (("blind", summary.blind), ("failed", len(summary.failed))) if count
    )
    note(f"Wrote {', '.join(outputs)} for {summary.written} frame{'s' * (summary.written > 1)} to {out}{faults}.")
    raise typer.Exit(1 if summary.failed else 0)


def _remarks(scene: "Scene") -> dict[str, str]:
    remarks = {}
    if scene.rig.correction:
        remarks["correction"] = (
            "Applying the disparity correction for KITTI's colour cameras. --no-correction turns it off."
        )
    if scene.row_error_px:
        remarks["rows"] = (
            f"The rows of the two views differ by {scene.row_error_px:.1f} px. That is corrected in each frame."
        )
    return remarks


def _description(scene: "Scene") -> str:
    if scene.status == "blind":
        return "Blind: the cameras show nothing usable."
    lines = [f"Clear ahead for {scene.clear_ahead:.1f} m."]
    for box in sorted(scene.objects, key=lambda box: box.center[2]):
        x, _, z = box.center
        place = f"{z:5.1f} m ahead, {abs(x):4.1f} m {'left ' if x < 0 else 'right'}"
        lines.append(
            f"{box.label:<10} {place}  {' x '.join(f'{side:.1f}' for side in box.size)} m  score {box.score:.2f}"
        )
    return "\n".join(lines)
