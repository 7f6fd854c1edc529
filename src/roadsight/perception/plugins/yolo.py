"""YOLO11's detection and segmentation exports, with or without their own NMS."""

import ast
import math
from typing import Any

import cv2
import numpy as np

from roadsight.errors import InputError
from roadsight.perception.plugins.tensors import as_input, write_planes
from roadsight.perception.segments import Mask, Segments
from roadsight.runtime.engine import Engine
from roadsight.runtime.foreign import ForeignModel, running
from roadsight.sources.images import grey, rgb

_LEAST_SCORE, _SAME_IOU, _MOST_THINGS = 0.25, 0.7, 300  # Ultralytics' own defaults
_MOST_CANDIDATES = 3000
_FILL, _STRIDE, _MASK_STRIDE = 114, 32, 4
_LONGEST_SIDE = 4096


class Segmenter:
    def __init__(self, engine: Engine[ForeignModel]) -> None:
        self.engine, model = engine, engine.model
        task, names, size = model.metadata.get("task"), _literal(model, "names"), _literal(model, "imgsz")
        shape = model.inputs[0].shape if len(model.inputs) == 1 else ()
        try:
            self._names = np.array(["_".join(str(names[index]).lower().split()) for index in range(len(names))])
            self._height, self._width = (int(fixed or own) for fixed, own in zip(shape[2:], size, strict=True))
        except IndexError, KeyError, TypeError, ValueError:
            task = task if task not in ("detect", "segment") else None
        if (
            task not in ("detect", "segment")
            or not _STRIDE <= min(self._height, self._width) <= max(self._height, self._width) <= _LONGEST_SIDE
        ):
            found = f"the task {task[:20]!r}" if task else "none of Ultralytics' metadata"
            raise InputError(
                f"{model.name}: a segmenter is a YOLO export for the task 'detect' or 'segment', with one image as its "
                f"input. This one has {found}, and {model.signature}"
            )
        self._batch, self._grey, self._fixed = shape[0] or 1, shape[1] == 1, bool(shape[2] and shape[3])
        settings = _literal(model, "args")
        # With nms=True, `end2end` stays False.
        self._suppressed = bool((isinstance(settings, dict) and settings.get("nms")) or _literal(model, "end2end"))

    def __call__(self, image: np.ndarray) -> Segments:
        tensor, scale, corner = self._letterboxed(image)
        with running(self.engine):
            outputs = [output[0].astype(np.float32, copy=False) for output in self.engine("segment", tensor)]
        prototypes = outputs[1] if len(outputs) > 1 else np.zeros((0, 1, 1), np.float32)
        box2d, score, kind, coefficients = self._things(outputs[0], len(prototypes))
        size = image.shape[1::-1]
        box2d = np.clip((box2d - np.tile(corner, 2)) / np.tile(scale, 2), 0, size * 2)
        # Ultralytics first enlarges the logits until the image's edges fall between cells, which smooths them.
        finer = _MASK_STRIDE // math.gcd(_MASK_STRIDE, *corner, *np.rint(scale * size).astype(int))
        masks = [
            _mask(box, own, prototypes, scale, corner, finer) for box, own in zip(box2d, coefficients, strict=True)
        ]
        return Segments(self._names[kind], score.astype(float), np.clip(box2d - 0.5, 0, None), masks, size)

    def _letterboxed(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The input, and the scale and corner that the image has in it."""
        own, full = np.array(image.shape[1::-1]), np.array([self._width, self._height])
        size = np.maximum(np.rint(own * (full / own).min()).astype(int), 1)
        spare = full - size if self._fixed else (full - size) % _STRIDE
        (left, top), (width, height) = spare // 2, size
        small = cv2.resize(rgb(image), (width, height), interpolation=cv2.INTER_LINEAR)
        planes = np.full((3, *(size + spare)[::-1]), _FILL / 255, np.float32)
        write_planes(rgb(grey(small)) if self._grey else small, planes, left, top, np.zeros(3), np.ones(3))
        tensor = as_input(planes[: 1 if self._grey else 3], self._batch, self.engine.model.inputs[0].dtype)
        return tensor, size / own, spare // 2

    def _things(self, table: np.ndarray, mask_count: int) -> tuple[np.ndarray, ...]:
        """Boxes in the input's pixels, scores, class indices and mask coefficients."""
        wanted = mask_count + (6 if self._suppressed else 4 + len(self._names))
        if table.ndim != 2 or table.shape[self._suppressed] != wanted or not np.isfinite(table.sum()):
            raise InputError(
                f"{self.engine.model.name}: its first output should hold {wanted} finite numbers for each box, and is "
                f"{list(table.shape)}{'' if np.isfinite(table.sum()) else ' with NaN'}"
            )
        if self._suppressed:
            rows = table[(table[:, 4] > _LEAST_SCORE) & (table[:, 5] >= 0) & (table[:, 5] < len(self._names))]
            return rows[:, :4], rows[:, 4], rows[:, 5].astype(int), rows[:, 6:]
        classes = slice(4, 4 + len(self._names))
        rows = table[:, table[classes].max(0) > _LEAST_SCORE].T
        rows = rows[np.argsort(-rows[:, classes].max(1))[:_MOST_CANDIDATES]]
        score, kind, corner = rows[:, classes].max(1), rows[:, classes].argmax(1), rows[:, :2] - rows[:, 2:4] / 2
        kept = cv2.dnn.NMSBoxesBatched(
            np.hstack([corner, rows[:, 2:4]]).tolist(), score.tolist(), kind.tolist(), 0, _SAME_IOU
        )
        kept = np.array(kept, int)[:_MOST_THINGS]
        return np.hstack([corner, corner + rows[:, 2:4]])[kept], score[kept], kind[kept], rows[kept, classes.stop :]


def _literal(model: ForeignModel, key: str) -> Any:
    """The metadata is written as Python values, and not as JSON."""
    try:
        return ast.literal_eval(model.metadata[key][:200_000])
    except KeyError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError:
        return None


def _mask(
    box: np.ndarray, coefficients: np.ndarray, prototypes: np.ndarray, scale: np.ndarray, corner: np.ndarray, finer: int
) -> Mask:
    """The image's pixels in a half-open box whose logit is above 0. A model without masks fills the box."""
    first, end = np.ceil(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    width, height = np.maximum(end - first, 0)
    if not (len(prototypes) and width and height):
        return Mask(first[0], first[1], np.ones((height, width), bool))
    step = scale / _MASK_STRIDE
    start = (first + 0.5) * step + corner / _MASK_STRIDE - 0.5
    low = np.clip(np.floor(start).astype(int) - 1, 0, np.array(prototypes.shape[:0:-1]) - 1)
    high = np.ceil(start + (end - first) * step).astype(int) + 2
    logits = np.einsum("k,kvu->vu", coefficients, prototypes[:, low[1] : high[1], low[0] : high[0]])
    logits = cv2.resize(logits, None, fx=finer, fy=finer)
    to_logits = np.column_stack([np.diag(finer * step), finer * (start - low + 0.5) - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Mask(
        first[0],
        first[1],
        cv2.warpAffine(logits, to_logits, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0,
    )
