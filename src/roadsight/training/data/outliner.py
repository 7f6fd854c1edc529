"""Model-labelled silhouettes of the things in boxes, by SAM 2.1. KITTI has boxes alone."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from roadsight.hub import download
from roadsight.training.processes import has_bfloat16

_WEIGHTS = "facebook/sam2.1-hiera-tiny"
_SIDE, _TILES = 1024, 4  # it takes one size of image, so many pictures go side by side
_TILE = _SIDE // _TILES
_MEAN, _SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


def silhouettes(pictures: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """For each RGB picture and a box in it, how much each pixel is that thing's, as uint8."""
    weights, settings = download(_WEIGHTS, "model.safetensors"), download(_WEIGHTS, "config.json")
    from transformers import Sam2Config, Sam2Model  # slow to import, and it must find the hub's telemetry off

    config = Sam2Config.from_json_file(settings)
    model = Sam2Model.from_pretrained(weights.parent, config=config).eval()
    for first in range(0, len(pictures), _TILES**2):
        group = pictures[first : first + _TILES**2]
        sheet, prompts, places = np.zeros((_SIDE, _SIDE, 3), np.float32), [], []
        for index, (picture, box) in enumerate(zip(group, boxes[first:], strict=False)):
            (top, left), scale = _TILE * np.array(divmod(index, _TILES)), (_TILE - 1) / max(picture.shape[:2])
            tile = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            places.append(np.s_[top : top + tile.shape[0], left : left + tile.shape[1]])
            sheet[places[-1]] = (tile - _MEAN) / _SPREAD
            prompts.append(scale * box + (left, top) * 2)
        with torch.no_grad(), torch.autocast("cpu", enabled=has_bfloat16()):
            answer = model(
                torch.from_numpy(sheet).permute(2, 0, 1)[None],
                input_boxes=torch.tensor(np.array([prompts])).float(),
                multimask_output=False,
            )
        for picture, place, logits in zip(group, places, answer.pred_masks[0, :, 0].float().numpy(), strict=True):
            inside = np.clip(128 + 64 * cv2.resize(logits, (_SIDE, _SIDE))[place], 0, 255).astype(np.uint8)
            yield cv2.resize(inside, picture.shape[1::-1], interpolation=cv2.INTER_AREA)
