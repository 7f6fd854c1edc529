"""What the server shows of the map: tiles from above, and hazards."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import product
from typing import Any

import cv2
import numpy as np

from roadsight.edge.tiles import SIDE, Tile

HEIGHT_SPAN_M = 6.0
_SHOWN = 0.4  # the least confidence, where confidence is not what is asked for
_SAME_HAZARD_M = 1.5


def tile_picture(tile: Tile, colouring: str, ground: float) -> bytes:
    """A PNG with north up, of the highest voxel in each column. It is clear where nothing was seen."""
    shown = tile.confidence >= (0 if colouring == "confidence" else _SHOWN)
    order = np.argsort(tile.confidence[shown], kind="stable") if colouring == "confidence" else slice(None)
    colours = tile.colors[shown][:, ::-1]
    if colouring != "image":
        share = (
            tile.confidence[shown]
            if colouring == "confidence"
            else (tile.points[shown, 2] - ground + 0.5) / HEIGHT_SPAN_M
        )
        ramp = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_VIRIDIS)[0]
        colours = ramp[(255 * share.clip(0, 1)).astype(int)]
    picture = np.zeros((SIDE * SIDE, 4), np.uint8)
    picture[(tile.cells[shown] % SIDE**2)[order]] = np.column_stack([colours, np.full(len(colours), 255)])[
        order
    ]  # the last wins
    return cv2.imencode(".png", picture.reshape(SIDE, SIDE, 4)[::-1])[1].tobytes()


def hazard_layer(sightings: Sequence[tuple], lifetime_s: float) -> dict[str, Any]:
    """GeoJSON with a point for each obstacle, where it was last seen. `sightings` are the ledger's, newest first."""
    features: list[dict[str, Any]] = []
    by_cell: defaultdict[tuple, list[dict[str, Any]]] = defaultdict(list)
    for longitude, latitude, zone, east, north, length, width, height, score, received, seen in sightings:
        column, row = east // _SAME_HAZARD_M, north // _SAME_HAZARD_M
        around = (own for x, y in product((-1, 0, 1), repeat=2) for own in by_cell[zone, column + x, row + y])
        if same := next(
            (own for own in around if np.hypot(own["east"] - east, own["north"] - north) < _SAME_HAZARD_M), None
        ):
            same["sightings"] += 1
            continue
        numbers = {"length": length, "width": width, "height": height, "score": score, "east": east, "north": north}
        properties = {name: round(value, 2) for name, value in numbers.items()} | {"epsg": zone, "sightings": 1}
        properties |= {
            "observed": _date(seen) if seen and seen > 1e8 else None,
            "expires": _date(received + lifetime_s),
        }
        by_cell[zone, column, row].append(properties)
        point = {"type": "Point", "coordinates": [round(longitude, 8), round(latitude, 8)]}
        features.append({"type": "Feature", "geometry": point, "properties": properties})
    return {"type": "FeatureCollection", "features": features}


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
