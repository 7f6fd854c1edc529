"""The server's routes."""

import sqlite3
import time
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, File, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from roadsight.edge.gate import Gate
from roadsight.edge.layers import HEIGHT_SPAN_M, hazard_layer, tile_picture
from roadsight.edge.ledger import STATES
from roadsight.edge.mapper import Mapper
from roadsight.edge.messages import Meta, Upload
from roadsight.edge.tiles import TILE_M, Tile, corner_of
from roadsight.errors import InputError
from roadsight.sources.tables import table_number

_VIEWER = {"/": "index.html", "/viewer.js": "viewer.js", "/viewer.css": "viewer.css"}
_ANSWERS = {
    200: "It was here already",
    413: "The body is over 64 MB",
    422: "A field is wrong, and `detail` starts with its name",
    429: "The queue is full",
    507: "The disk is full",
}
UploadId = Annotated[str, InPath(pattern="^[0-9a-f]{32}$")]


def create_app(mapper: Mapper, token: str, most_waiting: int = 10_000, hazard_lifetime_s: float = 6 * 3600) -> FastAPI:
    # The stock documentation pages load scripts from elsewhere. `Gate` checks the token; this only describes it.
    app = FastAPI(title="Roadsight", version=version("roadsight"), docs_url=None, redoc_url=None)
    api, ledger = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))]), mapper.ledger
    registry, answers = _metrics(mapper)
    app.add_middleware(
        Gate, token=token, public={"/health", *_VIEWER}, on_answer=lambda code: answers.labels(code).inc()
    )

    def viewer(request: Request) -> Response:
        return FileResponse(Path(__file__).with_name("viewer") / _VIEWER[request.scope["path"]])

    for route in _VIEWER:
        app.add_route(route, viewer, include_in_schema=False)

    @app.exception_handler(RequestValidationError)
    def mistaken(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]  # without its input, which may be huge or not finite
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)

    @app.get("/health")
    def health() -> dict[str, str]:
        return {"status": "ok"}

    @api.post("/uploads", status_code=201, responses={code: {"description": words} for code, words in _ANSWERS.items()})
    def upload(
        meta: Annotated[
            bytes, File(description="JSON", json_schema_extra={"contentSchema": {"$ref": "#/components/schemas/Meta"}})
        ],
        left: Annotated[bytes, File(description="The rectified image")],
        right: Annotated[bytes, File()],
        response: Response,
    ) -> dict[str, str]:
        """The answer comes once the upload is on the disk. The same content gets the same id, and is taken once."""
        content = Upload(meta, left, right)
        if not ledger.describe(name := content.id):
            if ledger.counts()["waiting"] >= most_waiting:
                raise HTTPException(429, "the queue is full", {"Retry-After": "10"})
            if mapper.files.is_full():
                raise HTTPException(507, "the disk is full")
        try:
            response.status_code = 201 if mapper.accept(content) else 200
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except OSError, sqlite3.OperationalError:
            raise HTTPException(507, "the upload could not be stored") from None
        return {"id": name}

    @api.get("/uploads")
    def uploads(state: Literal["waiting", "fused", "set aside"] = "set aside") -> list[dict[str, Any]]:
        """The newest hundred in a state, with the reasons of those that were set aside."""
        return ledger.describe(state=state)

    @api.get("/uploads/{id}")
    def one_upload(id: UploadId) -> dict[str, Any]:
        if not (found := ledger.describe(id)):
            raise HTTPException(404, "id: there is no such upload")
        return found[0]

    @api.delete("/uploads/{id}", status_code=204)
    def delete(id: UploadId) -> None:
        """Its images, points and hazards are gone when the answer comes."""
        if not mapper.delete(id):
            raise HTTPException(404, "id: there is no such upload")

    @api.get("/status")
    def status() -> dict[str, int]:
        """Counts of frames."""
        waiting, placed, fused, aside = map(ledger.counts().__getitem__, STATES)
        return {
            "received": waiting + placed + fused + aside,
            "fused": fused,
            "waiting": waiting + placed,
            "set_aside": aside,
        }

    @api.get("/hazards", response_class=JSONResponse)
    def hazards(
        bbox: Annotated[str, Query(description="West, south, east and north, in degrees")] = "-180,-90,180,90",
    ) -> Response:
        """Unknown obstacles that have not expired, as GeoJSON."""
        area = [table_number(part) for part in bbox.split(",")]
        if len(area) != 4 or not np.isfinite(area).all() or area[1] > area[3]:
            raise HTTPException(422, "bbox: give west, south, east and north in degrees, with commas between")
        layer = hazard_layer(ledger.hazards(time.time() - hazard_lifetime_s, area), hazard_lifetime_s)
        return JSONResponse(layer, media_type="application/geo+json")

    @api.get("/tiles")
    def tiles() -> dict[str, Any]:
        """Each tile with its UTM zone and its south-west corner."""
        listed = [
            {
                "name": name,
                "version": own,
                "voxels": voxels,
                "ground": ground,
                "epsg": zone,
                "east": corner[0],
                "north": corner[1],
            }
            for name, own, voxels, ground in ledger.tiles()
            for zone, corner in [corner_of(name)]
            if voxels
        ]
        return {"size_m": TILE_M, "height_span_m": HEIGHT_SPAN_M, "tiles": listed}

    @api.get("/tiles/{name}.png", response_class=Response)
    def tile(
        name: Annotated[str, InPath(pattern=r"^32[67]\d\d_\d{1,7}_\d{1,7}$")],
        colour: Literal["image", "height", "confidence"] = "image",
        ground: Annotated[float, Query(ge=-1e4, le=1e4)] = 0,
    ) -> Response:
        return Response(tile_picture(Tile.read(mapper.files, name), colour, ground), media_type="image/png")

    @api.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(api)
    schema = Meta.model_json_schema(ref_template="#/components/schemas/{model}")
    app.openapi()["components"]["schemas"] |= schema.pop("$defs") | {"Meta": schema}
    return app


def _metrics(mapper: Mapper) -> tuple[CollectorRegistry, Counter]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    frames = Gauge("roadsight_frames", "Uploads, by what has become of them", ["state"], registry=registry)
    for state in STATES:
        frames.labels(state).set_function(lambda state=state: mapper.ledger.counts()[state])  # type: ignore[misc]
    seconds = Gauge("roadsight_work_seconds", "Time spent since the start", ["stage"], registry=registry)
    for stage in mapper.seconds:
        seconds.labels(stage).set_function(lambda stage=stage: mapper.seconds[stage])  # type: ignore[misc]
    return registry, Counter("roadsight_answers", "HTTP answers", ["code"], registry=registry)
