"""DDStereo's losses. Each layer of each decoder is matched to the labels on its own, by the Hungarian method."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from roadsight.perception.paper_detector import HEADING_BINS
from roadsight.perception.volume import LEVEL_PX
from roadsight.training.detection_loss import overlap
from roadsight.training.matcher_loss import level_entropy
from roadsight.training.networks.ddstereo import Answers, Objects, Shapes
from roadsight.training.networks.deformable import corners
from roadsight.training.networks.depth_map import bin_of
from roadsight.training.presets import DDStereoPreset
from roadsight.training.processes import mean_over_processes

_WEIGHTS = {"class": 2, "foreground": 2, "box": 5, "giou": 2, "centre": 10, "size": 0.1, "heading": 0.1, "depth": 1}
_ALPHA = 0.25
_OBJECT_PIXEL_WEIGHT = 13  # in the depth map, as MonoDETR has it


class Truth(NamedTuple):
    """The N objects of a batch, and its maps at 1/4."""

    image: Tensor  # (N,) the place in the batch
    classes: Tensor
    boxes: Tensor  # (N, 6), about the projected 3D centre
    size: Tensor
    alpha: Tensor
    depth: Tensor
    depth_map: Tensor  # (B, h, w) the centre depth of the nearest 2D box, and a great one elsewhere
    disparity: Tensor  # (B, h, w) from block matching; 0 where it found none


def set_loss(answers: Answers, truth: Truth, preset: DDStereoPreset) -> dict[str, Tensor]:
    with torch.autocast(truth.boxes.device.type, enabled=False):
        sums: defaultdict[str, Tensor] = defaultdict(lambda: truth.boxes.new_zeros(()))
        for shapes, objects in zip(answers.shapes, answers.objects, strict=True):
            for name, loss in _layer_losses(shapes, objects, truth, preset):
                sums[name] = sums[name] + _WEIGHTS[name] * loss
        count = mean_over_processes(truth.boxes.new_tensor(len(truth.image)))
        count = torch.where(count > 0, count, len(truth.depth_map))
        losses = {name: total / count / preset.query_groups for name, total in sums.items()}
        if preset.depth_map_loss:
            log_chance = answers.depth_bins.log_softmax(1).gather(
                1, bin_of(truth.depth_map, preset.farthest_m)[:, None]
            )
            weight = torch.where(truth.depth_map < 2 * preset.farthest_m, _OBJECT_PIXEL_WEIGHT, 1)[:, None]
            focal = -_ALPHA * (1 - log_chance.exp()).square() * log_chance
            losses["depth map"] = preset.depth_map_loss * (weight * focal).mean()
        if answers.disparity_levels is not None:
            levels = answers.disparity_levels.permute(0, 2, 3, 1).float()
            entropy = level_entropy(levels, truth.disparity[..., None] / LEVEL_PX)[..., 0]
            losses["disparity"] = preset.disparity_loss * (entropy * (truth.disparity > 0)).mean()
        return losses


def _layer_losses(shapes: Shapes, objects: Objects, truth: Truth, preset: DDStereoPreset) -> list[tuple[str, Tensor]]:
    query, label = _matched(objects.logits, objects.boxes, truth.classes, truth, preset.query_count)
    losses = [("class", _focal(objects.logits, query, truth.classes[label]))]
    losses += _box_losses(objects.boxes[query], truth.boxes[label])

    relative = (objects.size[query] - truth.size[label]).abs() / truth.size[label]
    sector = (truth.alpha[label] * HEADING_BINS / (2 * torch.pi)).round()
    residual, sector = truth.alpha[label] - sector * 2 * torch.pi / HEADING_BINS, sector.long() % HEADING_BINS
    logits, residuals = objects.heading[query].chunk(2, 1)
    turn = (residuals.gather(1, sector[:, None])[:, 0] - residual).abs().sum()
    depth, uncertainty = objects.depth[query].unbind(1)
    losses += [
        ("size", (relative * truth.size[label].mean(1, keepdim=True)).sum()),
        ("heading", F.cross_entropy(logits, sector, reduction="sum") + turn),
        ("depth", (2**0.5 * (-uncertainty).exp() * (depth - truth.depth[label]).abs() + uncertainty).sum()),
    ]
    anything = torch.zeros_like(truth.classes)
    if preset.decoders == 2:
        query, label = _matched(shapes.logits, shapes.boxes, anything, truth, preset.query_count)
        low, high = corners(truth.boxes[label]).chunk(2, 1)
        losses += _box_losses(shapes.boxes[query], torch.cat([low + high, high - low, high - low], 1) / 2)
    return [*losses, ("foreground", _focal(shapes.logits, query, anything[label]))]


def _box_losses(boxes: Tensor, wanted: Tensor) -> list[tuple[str, Tensor]]:
    error = (boxes - wanted).abs()
    generalised = overlap(1000 * corners(boxes), 1000 * corners(wanted))[1]
    return [("centre", error[:, :2].sum()), ("box", error[:, 2:].sum()), ("giou", (1 - generalised).sum())]


def _focal_parts(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The focal loss if each logit should be high, and if it should be low."""
    chance = logits.sigmoid()
    return _ALPHA * (1 - chance).square() * F.softplus(-logits), (1 - _ALPHA) * chance.square() * F.softplus(logits)


def _focal(logits: Tensor, query: tuple[Tensor, Tensor], classes: Tensor) -> Tensor:
    hit, miss = _focal_parts(logits)
    return miss.sum() + (hit - miss)[*query, classes].sum()


@torch.no_grad()
def _matched(
    logits: Tensor, boxes: Tensor, classes: Tensor, truth: Truth, count: int
) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """(image, query) and label indices, with one query of each group of `count` for each label."""
    hit, miss = _focal_parts(logits[truth.image, :, classes])
    said, wanted = corners(boxes)[truth.image], corners(truth.boxes)[:, None]
    cost = _WEIGHTS["class"] * (hit - miss) + _WEIGHTS["box"] * (said - wanted).abs().sum(2)
    costs = (cost - _WEIGHTS["giou"] * overlap(1000 * said, 1000 * wanted)[1]).nan_to_num(0, 0, 0).numpy(force=True)
    images, found = truth.image.numpy(force=True), [np.zeros((2, 0), int)]
    for image in np.unique(images):
        labels = np.flatnonzero(images == image)
        for start in range(0, costs.shape[1], count):
            rows, columns = linear_sum_assignment(costs[labels, start : start + count])
            found.append(np.array([labels[rows], start + columns]))
    label, query = torch.from_numpy(np.hstack(found)).to(logits.device)
    return (truth.image[label], query), label
