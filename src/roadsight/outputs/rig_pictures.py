"""The pictures of a calibration and of a rig check."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.calibration.calibrate import BoardCalibration
from roadsight.calibration.check import RigReport
from roadsight.outputs.drawing import ALARM, BACKGROUND, CLEAR, FAINT, PANEL, TEXT, Colour, lines, text, tint
from roadsight.sources.images import resized, rgb

_WIDTH, _GAP, _LINE = 640, 8, 24
_EXAGGERATION = 20
_WARNING = (255, 205, 50)


def draw_calibration(result: BoardCalibration) -> np.ndarray:
    """For each camera: where the board was, each corner's residual, and in red where it never was."""
    sightings = result.sightings
    scale = _WIDTH / max(sightings.size)
    size = (round(scale * sightings.size[0]), round(scale * sightings.size[1]))
    residuals, panels = result.fit.residuals(sightings.corners, sightings.board.points), []
    for camera in range(sightings.corners.shape[1]):
        panel, seen = _blank(size, PANEL), np.isfinite(sightings.corners[:, camera, :, 0])
        corners, errors = scale * sightings.corners[:, camera], residuals[:, camera][seen]
        covered = np.zeros(size[::-1], np.uint8)
        for view, found in zip(corners[seen.any(1)], seen[seen.any(1)], strict=True):
            outline = cv2.convexHull(view[found].astype(np.float32))[:, 0]
            tint(panel, outline, (70, 200, 255), 0.08)
            cv2.fillConvexPoly(covered, outline.astype(np.int32), 1)
        panel[cv2.distanceTransform(1 - covered, cv2.DIST_L2, 3) > 0.06 * _WIDTH] = (70, 30, 38)
        arrows = np.stack([corners[seen], corners[seen] + _EXAGGERATION * errors], axis=1)
        large = np.linalg.norm(errors, axis=1) > max(0.5, 2 * result.rms_px)
        lines(panel, arrows[~large], CLEAR)
        lines(panel, arrows[large], _WARNING)
        panels.append(panel)
    legend = f"Lines are residuals, {_EXAGGERATION} times their length. Red was not covered."
    return _page(
        panels,
        [(line, TEXT) for line in result.summary] + [(legend, FAINT)] + [(line, _WARNING) for line in result.advice],
    )


def draw_check(report: RigReport) -> np.ndarray:
    """Both rectified views with level rows across them and each landmark's row error, over the findings."""
    width, height = report.views.size
    scale = _WIDTH / max(width, height)
    panels = [rgb(resized(view, (round(scale * width), round(scale * height)))) for view in report.views.grey]
    marks = report.landmarks
    for panel, shift in zip(panels, (0, 1), strict=True):
        rows = np.arange(20, len(panel), 30)
        lines(panel, np.array([[(0, row), (_WIDTH, row)] for row in rows]).reshape(-1, 2, 2), (70, 200, 255))
        places = scale * (marks.position + shift * np.column_stack([-marks.disparity, marks.row_error]))
        for place, error in zip(places, marks.row_error, strict=True):
            colour = CLEAR if abs(error) < 1 else ALARM
            cv2.circle(panel, np.rint(place).astype(int).tolist(), 3, colour, -1, cv2.LINE_AA)
            lines(panel, np.array([[place, place + (0, shift * np.clip(10 * error, -40, 40))]]), colour)
    verdict = [(fault, ALARM) for fault in report.faults] or [("No fault was found.", CLEAR)]
    page = _page(panels, verdict + [(line, TEXT) for line in report.findings])
    return np.vstack([page, _error_chart(report, page.shape[1])])


def _error_chart(report: RigReport, width: int) -> np.ndarray:
    """A bar for each distance, as long as the depth error's share of it."""
    chart = _blank((width, _LINE * len(report.depth_error_m) + _GAP), BACKGROUND)
    for row, (distance, error) in enumerate(report.depth_error_m.items()):
        top, end = row * _LINE, 90 + round(10 * error / distance * (width - 260))
        text(chart, f"{distance:g} m", (_GAP, top))
        cv2.rectangle(chart, (90, top + 4), (end, top + 17), (70, 200, 255), -1)
        text(chart, f"{error:.2g} m ({error / distance:.1%})", (end + 4, top), colour=FAINT)
    return chart


def _page(panels: Sequence[np.ndarray], sentences: Sequence[tuple[str, Colour]]) -> np.ndarray:
    height, step = panels[0].shape[0], panels[0].shape[1] + _GAP
    width = max(_WIDTH + _GAP, step * len(panels)) + _GAP
    rows = [(row, colour) for sentence, colour in sentences for row in textwrap.wrap(sentence, width // 8)]
    page = _blank((width, height + 3 * _GAP + _LINE * len(rows)), BACKGROUND)
    for index, panel in enumerate(panels):
        page[_GAP : _GAP + height, _GAP + index * step : (index + 1) * step] = panel
    for index, (row, colour) in enumerate(rows):
        text(page, row, (_GAP, height + 2 * _GAP + index * _LINE), 16, colour)
    return page


def _blank(size: tuple[int, int], colour: Colour) -> np.ndarray:
    return np.full((size[1], size[0], 3), colour, np.uint8)
