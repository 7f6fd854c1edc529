"""`roadsight upload`, `roadsight serve` and `roadsight map`."""

import json
import logging
import os
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from roadsight.cli import options as o
from roadsight.cli.console import note, progress_bar
from roadsight.errors import InputError, needs_extra

if TYPE_CHECKING:
    from roadsight.sources.frame import Failure

app = typer.Typer(no_args_is_help=True, help="Work with a server's map.", rich_markup_mode=None)
Insecure = Annotated[bool, Option("--insecure", help="Allow plain HTTP beyond this machine.")]
_TOKEN = "ROADSIGHT_TOKEN"


def upload(
    server: Annotated[str, Option(metavar="URL", help=f"The server. Its token is read from {_TOKEN}.")],
    source: Annotated[str | None, Argument(help="As for `run`. Without one, only what is queued is sent.")] = None,
    right: o.Right = None,
    gps: Annotated[
        Path | None, Option(metavar="FILE", help="GPX or CSV. By default KITTI's oxts, or a bag's NavSatFix.")
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="When a recording without a clock began.")] = None,
    mount: Annotated[
        tuple[float, float, float] | None, Option(help="Metres from the antenna to the left camera: ahead, left, up.")
    ] = None,
    every: Annotated[float, Option(metavar="M", min=0, help="The distance between key frames.")] = 2.0,
    blank: Annotated[bool, Option(help="Cover people and vehicles. Some are missed.")] = True,
    lossless: Annotated[bool, Option("--lossless", help="Send PNG, and not JPEG.")] = False,
    vehicle: Annotated[
        str | None, Option(metavar="NAME", help="By default a random name that this machine keeps.")
    ] = None,
    queue: Annotated[Path | None, Option(metavar="DIR", help="Where uploads wait.")] = None,
    patience: Annotated[
        float, Option(metavar="S", min=0, help="How long to go on trying a dead link at the end.")
    ] = 60,
    ca: Annotated[Path | None, Option(metavar="FILE", help="The certificate that the server's is signed with.")] = None,
    insecure: Insecure = False,
    calib: o.Calib = None,
    calib_size: o.CalibSize = None,
    unit: o.Unit = None,
    lens: o.LensModel = None,
    topics: o.Topics = None,
    frame_rate: Annotated[float | None, Option(metavar="HZ", help="For frames that have no times.")] = None,
    max_skew: o.MaxSkew = 5.0,
    as_json: o.AsJson = False,
) -> None:
    """Send key frames with their positions to a map server."""
    with needs_extra("edge"):
        from roadsight.edge.outbox import Outbox, server_url
        from roadsight.edge.packing import Packing, uploads
        from roadsight.edge.positions import locator
    from roadsight.sources.opening import Reading, open_source

    outbox = Outbox(server_url(server, insecure), os.environ.get(_TOKEN, "").strip(), queue, ca)
    skipped: list[Failure] = []

    def on_frame(failure: Failure | None) -> None:
        bar.advance(task)
        if failure:
            skipped.append(failure)

    with progress_bar(bool(source)) as bar:
        if source:
            opened = open_source(
                source,
                right,
                Reading(o.calibration_of(calib, unit, lens, calib_size), o.names(topics), frame_rate, max_skew),
            )
            task, packing = (
                bar.add_task("", total=opened.count),
                Packing(vehicle or _own_name(outbox.folder), every, blank, lossless),
            )
            outbox.deliver(
                uploads(opened, locator(opened, Path(source), gps, start, mount), packing, on_frame), patience
            )
        else:
            outbox.deliver((), patience)
    for failure in skipped[:20]:
        note(f"Skipped {failure.message}.")
    counts = {
        "sent": outbox.counts["sent"],
        "queued": len(outbox.waiting()),
        "rejected": outbox.counts["rejected"],
        "skipped": len(skipped),
    }
    if as_json:
        print(json.dumps(counts))
    note(", ".join(f"{count} {name}" for name, count in counts.items() if count or name == "sent") + ".")
    if counts["queued"]:
        note(f"The rest waits in {outbox.folder}, and goes with the next upload to this server.")
    raise typer.Exit(int(any(list(counts.values())[1:])))


def serve(
    data: Annotated[Path, Option(metavar="DIR", help="The ledger, the token and, without --store, the files.")] = Path(
        "roadsight-map"
    ),
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    tls: Annotated[tuple[Path, Path] | None, Option(metavar="CERT KEY", help="Serve HTTPS.")] = None,
    insecure: Insecure = False,
    stereo: o.Stereo = "builtin",
    segmenter: o.Segmenter = None,
    model: o.Model = "builtin",
    device: o.Device = "auto",
    trust_gps: Annotated[bool, Option("--trust-gps", help="Do not register frames: for RTK positions.")] = False,
    queue: Annotated[int, Option(min=1, help="How many frames may wait.")] = 10_000,
    hazard_hours: Annotated[float, Option(min=0, max=1e5, help="How long a hazard is kept after its upload.")] = 6,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run the jobs on this Ray cluster.")] = None,
    store: Annotated[str | None, Option(metavar="URL", help="Keep the files on an fsspec store.")] = None,
) -> None:
    """Take uploads, and fuse them into a map. The token is read from ROADSIGHT_TOKEN, or made."""
    with needs_extra("edge"):
        from roadsight.edge import server
        from roadsight.edge.api import create_app
        from roadsight.edge.mapper import Mapper
        from roadsight.edge.outbox import is_loopback
        from roadsight.edge.reconstruction import Models, pipeline_of
        from roadsight.edge.runners import Local, OnRay

    if not (tls or insecure or is_loopback(host)):
        raise InputError(
            f"plain HTTP on {host} would show the token and the images to the network. Give --tls, or --insecure"
        )
    logging.basicConfig(format="%(asctime)s %(message)s")
    models = Models(stereo, segmenter, model, device)
    if not ray:
        pipeline_of(models)  # a bad model is refused now, and not frame by frame
    with server.listening(host, port) as listener, server.owned(data) as ledger:
        token = os.environ.get(_TOKEN, "").strip()
        mapper = Mapper(ledger, models, OnRay(ray) if ray else Local(), store, trust_gps)
        served = create_app(mapper, token or server.stored_token(data), queue, 3600 * hazard_hours)
        place = f"http{'s' * bool(tls)}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        note(f"Serving on {place}." + ("" if token else f" The token is in {data / 'token'}."))
        server.serve(served, mapper, listener, tls)


@app.command("export")
def export(
    data: Annotated[Path, Argument(help="The server's folder. It may be running.")],
    out: Annotated[Path, Argument(help="A .ply or .laz file.")],
    min_confidence: Annotated[float | None, Option(min=0, max=1, help="By default 0.9. With 0, every voxel.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Write the map as a cloud in UTM coordinates."""
    with needs_extra("edge"):
        from roadsight.edge.export import CONFIDENT, export_map

    count, zone = export_map(data, out, CONFIDENT if min_confidence is None else min_confidence)
    if as_json:
        print(json.dumps({"points": count, "epsg": zone}))
    note(f"Wrote {count} points in EPSG:{zone} to {out}.")


def demo_map(out: Path, as_json: bool) -> None:
    with needs_extra("edge"):
        from roadsight.edge.demo import build_demo_map

    note("Rendering three drives, and uploading them to a server on this machine.")
    note(f"{build_demo_map(out)['fused']} frames are in the map.")
    export(out / "map", out / "map.ply", None, as_json)
    note(f"To look at it, run: roadsight serve --data {out / 'map'}")


def _own_name(folder: Path) -> str:
    if not (path := folder / "vehicle").exists() or not path.read_text():
        path.write_text(uuid.uuid4().hex[:12])
    return path.read_text()
