"""`roadsight run` and `roadsight demo`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from roadsight.cli import options as o
from roadsight.cli.console import note, progress_bar
from roadsight.cli.edge import demo_map
from roadsight.cli.measure import measure

if TYPE_CHECKING:
    from roadsight.outputs.writers import Outputs
    from roadsight.perception.pipeline import Pipeline
    from roadsight.perception.scene import Scene
    from roadsight.sources.frame import Source, StereoFrame
    from roadsight.streaming.run import Result

_SAVE_HELP = (
    "Any of objects, picture, cloud, clean-cloud, disparity, depth, kitti, kitti-server, video, mcap and rrd, with "
    "commas between. By default objects and picture, and cloud too for one pair."
)
_MIN_HEIGHT_HELP = "The lowest thing that blocks the corridor. By default 0.15 for a car and 0.04 for a small robot."


def run(
    source: o.Source,
    right: o.Right = None,
    calib: o.Calib = None,
    out: o.Out = Path("roadsight-out"),
    save: Annotated[list[str] | None, Option(metavar="LIST", help=_SAVE_HELP)] = None,
    cloud_format: Annotated[Literal["ply", "pcd", "laz"], Option(help="For cloud and clean-cloud.")] = "ply",
    view: Annotated[bool, Option("--view", help="Show the scenes in the Rerun viewer.")] = False,
    stereo: o.Stereo = "builtin",
    model: o.Model = "builtin",
    segmenter: o.Segmenter = None,
    keep: Annotated[str | None, Option(metavar="LIST", help="More classes that stay in a clean cloud.")] = None,
    size: o.Size = None,
    fps: Annotated[float | None, Option(metavar="N", help="Choose and adapt the size to hold this frame rate.")] = None,
    corridor: Annotated[str, Option(metavar="WxH", help="The space ahead that must be free, in metres.")] = "3x2",
    min_height: Annotated[float | None, Option(metavar="M", help=_MIN_HEIGHT_HELP)] = None,
    calib_size: o.CalibSize = None,
    unit: o.Unit = None,
    lens: o.LensModel = None,
    correction: o.Correction = True,
    topics: o.Topics = None,
    frame_rate: Annotated[
        float | None, Option(metavar="HZ", help="For frames that have no times, or wrong ones.")
    ] = None,
    max_skew: o.MaxSkew = 5.0,
    shortest: o.Shortest = False,
    device: o.Device = "auto",
    runtime: o.Runtime = None,
    as_json: o.AsJson = False,
) -> None:
    """Depth, 3D boxes, free space and clouds from stereo pairs."""
    from roadsight.cli.first_run import announce_compiling
    from roadsight.outputs.writers import Outputs
    from roadsight.perception.pipeline import Corridor, Pipeline
    from roadsight.sources.opening import Reading, open_source

    announce_compiling()
    calibration = o.calibration_of(calib, unit, lens, calib_size, correction)
    opened = open_source(source, right, Reading(calibration, o.names(topics), frame_rate, max_skew, shortest))
    wanted = o.names(",".join(save or ()).lower()) or ("objects", "picture", *["cloud"] * (opened.count == 1))
    space = Corridor(*o.two_numbers(corridor, "--corridor", "3x2"), min_height)
    pipeline = Pipeline(
        model=model,
        stereo=stereo,
        segmenter=segmenter,
        corridor=space,
        size=o.size_of(size),
        fps=fps,
        keep=o.names(keep),
        runtime=runtime,
        device=device,
    )
    _perceive(opened, pipeline, Outputs(out, wanted, cloud_format, view), as_json)


def demo(
    out: o.Out = Path("roadsight-out"),
    roadside: Annotated[bool, Option("--roadside", help="Measure vehicles from a gantry instead.")] = False,
    road_map: Annotated[bool, Option("--map", help="Build a map from three drives instead.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Render a street and perceive it. Needs no camera, data or network."""
    if road_map:
        demo_map(out, as_json)
    if roadside:
        from roadsight.synthetic.demo import write_demo_site

        note("Rendering traffic under a gantry.")
        measure(write_demo_site(out / "input"), out, as_json=as_json)
    if road_map or roadside:
        return
    from roadsight.outputs.writers import Outputs
    from roadsight.perception.pipeline import Pipeline
    from roadsight.sources.opening import open_source
    from roadsight.synthetic.demo import write_demo_pair

    note("Rendering a street. The first run also prepares for this processor, which takes up to a minute.")
    write_demo_pair(out / "input")
    _perceive(
        open_source(out / "input"), Pipeline(), Outputs(out, ("objects", "picture", "cloud", "clean-cloud")), as_json
    )
    note(f"Open {out / 'picture' / 'street.jpg'}.")


def _perceive(source: Source, pipeline: Pipeline, outputs: Outputs, as_json: bool) -> None:
    from roadsight.streaming.run import run as run_source

    said: set[str] = set()
    single = source.count == 1

    def report(result: Result) -> None:
        bar.advance(task)
        if not isinstance(result, tuple):
            if not single:
                note(f"Skipped {result.name}: {result.message}.")
            return
        for kind, remark in _remarks(*result).items():
            if kind not in said:
                said.add(kind)
                note(remark)
        if single and not as_json:
            print(_description(result[1]))

    with progress_bar(not single) as bar:
        task = bar.add_task("", total=source.count)
        summary = run_source(source, pipeline, outputs, report)
    if as_json:
        print(json.dumps({"out": str(outputs.folder), **asdict(summary)}))
    faults = "".join(f", {n} {kind}" for kind, n in (("blind", summary.blind), ("failed", len(summary.failed))) if n)
    frames = f"{summary.written} frame{'s' * (summary.written > 1)}"
    note(f"Wrote {', '.join(outputs.save)} for {frames} to {outputs.folder}{faults}.")
    if summary.interrupted:
        note("Stopped early. Where there was an older file, the new one is beside it, with .partial in its name.")
    raise typer.Exit(130 if summary.interrupted and not source.live else 1 if summary.failed else 0)


def _remarks(frame: StereoFrame, scene: Scene) -> dict[str, str]:
    """What is worth saying once a run, by its kind."""
    remarks, alignment = {}, scene.alignment
    if scene.rig.correction:
        remarks["correction"] = "Applying the rig's disparity correction. --no-correction turns it off."
    if alignment.corrected:
        remarks["rows"] = f"The rows of the two views differ by {alignment.row_error_px:.1f} px, which is corrected."
    if alignment.unequal_exposure:
        remarks["exposure"] = f"The right view is {alignment.exposure_ratio:.2f} times as bright as the left."
    if scene.working:
        height, width = scene.working.disparity.shape
        remarks[f"size {width}x{height}"] = f"Matching at {width}x{height}."
    if scene.tracks and frame.time is None:
        remarks["time"] = "These frames have no times, so objects get no velocity. Give --frame-rate."
    return remarks


def _description(scene: Scene) -> str:
    if scene.status == "blind":
        return "Blind: the cameras show nothing usable."
    lines = [f"Clear ahead for {scene.clear_ahead:.1f} m."]
    for box in sorted(scene.objects, key=lambda box: box.center[2]):
        x, _, z = box.center
        place = f"{z:5.1f} m ahead, {abs(x):4.1f} m {'left ' if x < 0 else 'right'}"
        size = " x ".join(f"{side:.1f}" for side in box.size)
        lines.append(f"{box.label:<10} {place}  {size} m  score {box.score:.2f}")
    return "\n".join(lines)
