"""The loss of a detection branch: its dense head and each layer of its decoder."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from roadsight.perception import attributes as A
from roadsight.training.networks.appearance import AppearanceBranch
from roadsight.training.networks.decoder import STRIDE, Decoded, QueryDecoder, at_cells, boxes_at, cell_centres, peaks
from roadsight.training.networks.foreground import ForegroundBranch

IGNORED, PADDING = -1, -2
_PEAK_QUERIES, _OBJECT_QUERIES = 12, 20
_DRIFT_WEIGHT = 6.0  # more than the labels pull with, so that a few frames cannot bend what many taught


class Targets(NamedTuple):
    """The objects of a batch, padded to M an image."""

    classes: Tensor  # (B, M) an index, IGNORED for a region that may hold anything, or PADDING
    boxes: Tensor  # (B, M, 4)
    attributes: Tensor  # (B, M, SIZE + 3) from `attributes.encode`


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes (..., 4) that broadcast."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    shared = area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared + 1e-6
    hull = area(torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])) + 1e-6
    return shared / union, shared / union - (hull - union) / hull


def branch_loss(
    branch: AppearanceBranch | ForegroundBranch,
    images: Tensor,
    targets: Targets,
    teacher: AppearanceBranch | None = None,
    kept: Sequence[int] = (),
) -> dict[str, Tensor]:
    """Named losses. What a `teacher` says of the classes at the indices `kept` must stay as it is."""
    features, dense = branch(images)
    losses = maps_loss(branch.decoder, features, dense, targets)
    if teacher:
        old_features, old_dense = teacher(images)
        losses["drift"] = _drift(features, branch.decoder, old_features, old_dense, teacher.decoder, list(kept))
    return losses


def maps_loss(decoder: QueryDecoder, features: Tensor, dense: Tensor, targets: Targets) -> dict[str, Tensor]:
    """The queries are the heat map's own peaks, and cells drawn from near each object's centre."""
    heat, reach = dense[:, :-4].float(), dense[:, -4:].float()
    nearness, cared = _nearness(targets, *heat.shape[2:])
    closest, owner = nearness.max(1)
    losses = {"heat": _heat_loss(heat.flatten(2), nearness, cared, targets.classes)}

    share = nearness / nearness.sum(2, keepdim=True).clamp(min=1e-6)
    drawn = torch.multinomial(share.sum(1) + 0.1 / share.shape[2], _OBJECT_QUERIES, replacement=True)
    cells = torch.cat([peaks(heat.detach(), _PEAK_QUERIES), drawn], 1)
    boxes = boxes_at(reach, cells)
    assigned = closest.gather(1, cells) > 0.05
    truth = Targets(*(_rows(column, owner.gather(1, cells)) for column in targets))
    count = assigned.sum().clamp(min=1)
    losses["reach"] = 2 * (1 - overlap(boxes, truth.boxes)[1])[assigned].sum() / count

    jitter = 0.04 * torch.randn_like(boxes) * (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    answers = decoder(features, cells, boxes.detach() + jitter.detach())
    scored = assigned | at_cells(cared[:, None, None], cells)[..., 0]
    for answer in answers:
        for name, loss in _layer_losses(answer, truth, assigned, scored).items():
            losses[name] = losses.get(name, 0) + loss / count / len(answers)
    return losses


def _drift(
    features: Tensor,
    decoder: QueryDecoder,
    old_features: Tensor,
    old_dense: Tensor,
    old_decoder: QueryDecoder,
    kept: list[int],
) -> Tensor:
    """How far the answers to the teacher's own queries have moved, weighed by how sure it is of each."""
    cells = peaks(old_dense[:, kept], _PEAK_QUERIES)
    boxes = boxes_at(old_dense[:, -4:], cells)
    new, old = decoder(features, cells, boxes)[-1], old_decoder(old_features, cells, boxes)[-1]
    sure, kind = old.logits[..., kept].sigmoid().max(2)
    columns = torch.cat(
        [
            torch.arange(A.SIZE, device=kind.device).expand(*kind.shape, -1),
            A.SIZE + 3 * kind.new_tensor(kept)[kind, None] + torch.arange(3, device=kind.device),
        ],
        2,
    )
    extent = (old.boxes[..., 2:] - old.boxes[..., :2]).clamp(min=3.0).repeat(1, 1, 2)
    moved = ((new.boxes - old.boxes) / extent).abs().sum(2) + (new.attributes - old.attributes).gather(
        2, columns
    ).abs().sum(2)
    scores = (new.logits[..., kept].sigmoid() - old.logits[..., kept].sigmoid()).abs().sum(2)
    return _DRIFT_WEIGHT * (sure * (moved + scores)).sum() / sure.sum().clamp(min=1)


def _rows(column: Tensor, index: Tensor) -> Tensor:
    return column[torch.arange(len(column), device=index.device)[:, None], index]


def _nearness(targets: Targets, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """A bump (B, M, cells) on each object that is 1 at its nearest cell, and the cells outside ignored regions."""
    position = cell_centres(torch.arange(rows * columns, device=targets.boxes.device), columns)
    low, high = targets.boxes[:, :, None, :2], targets.boxes[:, :, None, 2:]
    spread = (0.1 * (high - low)).clamp(min=0.35 * STRIDE)
    exponent = ((position - (low + high) / 2) / spread).square().sum(-1) / 2
    nearness = (exponent.amin(2, keepdim=True) - exponent).clamp(min=-20).exp() * (targets.classes >= 0)[..., None]
    inside = ((position > low - STRIDE / 2) & (position < high + STRIDE / 2)).all(-1)
    return nearness, ~(inside & (targets.classes == IGNORED)[..., None]).any(1)


def _heat_loss(heat: Tensor, nearness: Tensor, cared: Tensor, classes: Tensor) -> Tensor:
    """CenterNet's focal loss, which spares the cells around a centre."""
    index = classes.clamp(min=0)[..., None].expand_as(nearness)
    target = torch.zeros_like(heat).scatter_reduce(1, index, nearness, "amax")
    chance, centre = heat.sigmoid(), target >= 1
    hit = (1 - chance).square() * F.softplus(-heat)
    miss = (1 - target) ** 4 * chance.square() * F.softplus(heat) * cared[:, None]
    return torch.where(centre, hit, miss).sum() / centre.sum().clamp(min=1)


def _layer_losses(answer: Decoded, truth: Targets, assigned: Tensor, scored: Tensor) -> dict[str, Tensor]:
    iou, generalised = overlap(answer.boxes, truth.boxes)
    # A class score is trained towards the box's overlap, so that it ranks well-placed boxes first.
    wanted = F.one_hot(truth.classes.clamp(min=0), answer.logits.shape[2]) * (iou.detach() * assigned)[..., None]
    entropy = F.binary_cross_entropy_with_logits(answer.logits, wanted, reduction="none")
    losses = {
        "class": 4 * (entropy * (answer.logits.sigmoid() - wanted).abs().pow(1.5))[scored].sum(),
        "box": 4 * (1 - generalised)[assigned].sum(),
    }
    if answer.attributes.shape[2]:
        chosen = Targets(*(column[assigned] for column in truth))
        losses |= _attribute_losses(answer.attributes[assigned], answer.boxes[assigned].detach(), chosen)
    return losses


def _attribute_losses(said: Tensor, boxes: Tensor, truth: Targets) -> dict[str, Tensor]:
    wanted = truth.attributes
    middle, extent = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clamp(min=3.0)
    centre = (said[:, A.CENTRE] - ((wanted[:, A.CENTRE] - middle) / extent).clamp(-2, 2)).abs()
    tallness = (said[:, A.TALLNESS] - (wanted[:, A.TALLNESS] / extent[:, 1]).log()).abs()
    own_size = A.SIZE + 3 * truth.classes[:, None] + torch.arange(3, device=said.device)
    size = (said.gather(1, own_size) - wanted[:, A.SIZE :]).abs()
    axis = (said[:, A.AXIS] - wanted[:, A.AXIS]).norm(dim=1)
    direction = (said[:, A.DIRECTION] - wanted[:, A.DIRECTION]).norm(dim=1)
    # To first order, each of these errors takes this share off a 3D overlap.
    turn = (F.normalize(said[:, A.AXIS]) - wanted[:, A.AXIS]).norm(dim=1) / 2
    quality = (-(size.sum(1) + 1.5 * centre.sum(1) + turn)).exp().detach()
    return {
        "centre": 3 * centre.sum() + 2 * tallness.sum(),
        "size": 2 * size.sum(),
        "heading": 1.5 * axis.sum() + 0.4 * direction.sum(),
        "quality": F.binary_cross_entropy_with_logits(said[:, A.QUALITY], quality, reduction="sum"),
    }
