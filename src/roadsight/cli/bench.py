"""`roadsight bench`."""

import json
from dataclasses import asdict
from itertools import islice
from typing import Annotated

from typer import Argument, Option

from roadsight.cli import options as o
from roadsight.cli.console import note
from roadsight.errors import InputError

_MOST_FRAMES = 8


def bench(
    source: Annotated[str | None, Argument(help="As for `run`. By default a rendered street.")] = None,
    right: o.Right = None,
    calib: o.Calib = None,
    stereo: o.Stereo = "builtin",
    model: o.Model = "builtin",
    segmenter: o.Segmenter = None,
    size: o.Size = None,
    repeats: Annotated[int, Option(min=1, max=10_000, help="How many frames to time.")] = 20,
    unit: o.Unit = None,
    lens: o.LensModel = None,
    device: o.Device = "auto",
    runtime: o.Runtime = None,
    as_json: o.AsJson = False,
) -> None:
    """The time of each stage on this machine, beside OpenCV's default SGBM."""
    from roadsight.perception.pipeline import Pipeline
    from roadsight.sources.frame import StereoFrame
    from roadsight.sources.opening import Reading, open_source
    from roadsight.streaming.bench import bench as time_stages

    pipeline = Pipeline(
        model=model, stereo=stereo, segmenter=segmenter, size=o.size_of(size), runtime=runtime, device=device
    )
    if source:
        read = list(
            islice(open_source(source, right, Reading(o.calibration_of(calib, unit, lens))).frames, _MOST_FRAMES)
        )
        if not (frames := [frame for frame in read if isinstance(frame, StereoFrame)][:repeats]):
            raise InputError(getattr(read[0], "message", "") if read else f"{source}: there are no frames")
    else:
        from roadsight.synthetic.demo import RIG, demo_view

        view = demo_view()
        frames = [StereoFrame("street", view.left, view.right, RIG)]
    where = ", ".join(dict.fromkeys(f"{e.runtime} on {e.device}" for e in pipeline.parts.engines)) or "no networks"
    note(f"Timing {repeats} frames of {frames[0].left.shape[1]}x{frames[0].left.shape[0]}, with {where}.")
    timings = time_stages(pipeline, frames, repeats)
    if as_json:
        print(json.dumps({"unit": "ms", "runs_on": where} | asdict(timings)))
        return
    rows = {f"  {name}": spent for name, spent in timings.stages.items()} | {"Scene": timings.scene}
    rows |= {f"  of that, network {name}": spent for name, spent in timings.networks.items()}
    rows |= {"Clean cloud, on top": timings.clean_cloud, "Default SGBM, depth alone": timings.sgbm}
    print("\n".join(f"{name:<30}{spent:9.1f} ms" for name, spent in rows.items()))
    print(f"{'Scenes a second':<30}{1000 / timings.scene:9.1f}")
