"""A picture of one vehicle: as a camera saw it, from above, and from the side."""

import cv2
import numpy as np

from roadsight.outputs.drawing import ALARM, BACKGROUND, FAINT, PANEL, colour_of, lines, text
from roadsight.roadside.strip import ACROSS_M, STEP_M
from roadsight.roadside.vehicles import Vehicle
from roadsight.sources.images import resized, rgb

_SIZE, _PHOTO, _GAP, _HEADER = (1100, 400), (448, 336), 12, 52


def draw_vehicle(vehicle: Vehicle, number: int) -> np.ndarray:
    body, picture = vehicle.body, np.full((*_SIZE[::-1], 3), BACKGROUND, np.uint8)
    left = _GAP
    if body.photo is not None:
        fit = min(np.divide(_PHOTO, body.photo.shape[1::-1]))
        photo = rgb(resized(body.photo, (round(fit * body.photo.shape[1]), round(fit * body.photo.shape[0]))))
        picture[_HEADER:, _GAP:][: len(photo), : photo.shape[1]] = photo
        left += photo.shape[1] + _GAP
    panel = picture[_HEADER:-_GAP, left:-_GAP]
    panel[:] = PANEL
    scale = min((panel.shape[1] - 40) / body.length, (len(panel) - 70) / (body.width + body.height))  # pixels a metre
    start, forward = (panel.shape[1] - scale * body.length) / 2, -1 if (body.velocity or 0) < 0 else 1

    height, grey = (x[::forward, ::forward].T for x in vehicle.top_view())
    across = ACROSS_M[1] - ACROSS_M[0]
    middle = len(grey) / 2 + forward * (body.x - vehicle.corridor_m) / across
    to_panel = np.array(
        [[scale * STEP_M, 0, start], [0, scale * across, 28 + scale * (body.width / 2 - middle * across)]]
    )
    cover = cv2.warpAffine((height > 0).astype(np.float32), to_panel, panel.shape[1::-1])[..., None]
    shade = cv2.warpAffine(
        grey * np.float32(200 / max(np.percentile(grey[height > 0], 98), 60)), to_panel, panel.shape[1::-1]
    )
    panel[:] = np.clip(cover * (30 + shade[..., None]) + (1 - cover) * panel, 0, 255)

    ground, top = len(panel) - 14, np.r_[0, (body.top + body.crown)[::forward], 0]
    along = start + scale * STEP_M * np.arange(-1, len(top) - 1).clip(0, len(top) - 3)
    lines(panel, np.array([[(0, ground), (panel.shape[1], ground)]]), FAINT)
    lines(panel, np.column_stack([along, ground - scale * top])[None], colour_of(vehicle.kind), 2)
    text(panel, "from above, and from the side", (4, 2), 13, FAINT)

    speed = "" if body.velocity is None else f"   {3.6 * abs(body.velocity):.0f} km/h"
    sizes = f"{body.length:.2f} x {body.width:.2f} x {body.height:.2f} m   {body.volume:.1f} cubic m"
    end = text(picture, f"{number}   {vehicle.kind}   {sizes}{speed}", (_GAP, 12), 20)
    if body.partial:
        text(picture, "only partly seen", (end + 14, 12), 20, ALARM)
    return picture
