"""Training the `ddstereo` preset, from folders of labelled pairs to one ONNX file."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roadsight.errors import InputError, about
from roadsight.evaluation.average_precision import Region, Scores, score_boxes
from roadsight.evaluation.open_set import OPEN_SET_OVERLAPS, with_unknowns
from roadsight.perception.paper_detector import PaperDetector
from roadsight.sources.images import as_pair
from roadsight.sources.labels import Labels, parse_labels
from roadsight.training import export
from roadsight.training.data.frames import KITTI_CLASSES, Frame
from roadsight.training.data.labelled import Data, fingerprint, fitted_rig
from roadsight.training.data.whole_pairs import WholePairs
from roadsight.training.models import pretrained
from roadsight.training.networks.ddstereo import DDStereo
from roadsight.training.presets import DDStereoPreset
from roadsight.training.processes import Hardware
from roadsight.training.set_loss import Truth, set_loss
from roadsight.training.trainer import Schedule, Task, fit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PaperRecipe:
    preset: DDStereoPreset
    data: Data
    out: Path
    start: Path | None = None  # a model or checkpoint of the same shape to go on from
    seed: int = 0
    hardware: Hardware = field(default_factory=Hardware)

    def run(self) -> Path:
        """Train, or go on training, and return the exported model."""
        model, frames = self.train()
        path = self.out / f"{self.preset.name}.onnx"
        if self.hardware.accelerator.is_main_process:
            export.export(model, path, frames)
        return path

    def train(self) -> tuple[DDStereo, list[Frame]]:
        """The trained model, and what it was trained on."""
        frames, extra, val = self.data.frames()
        frames += self._share_of(extra)
        preset = self._for_rig(frames + val)
        model = pretrained(replace(preset, trunk_weights="") if self.start else preset, self.seed)
        assert isinstance(model, DDStereo)
        if self.start:
            export.load_weights(model, export.load(self.start).state_dict(), self.start)

        def losses(views: Tensor, truth: Truth) -> dict[str, Tensor]:
            return set_loss(model(views), truth, preset)

        settings = {"preset": asdict(preset), "set of frames": fingerprint(frames)}
        validate = (lambda: score(model, val).headline("3d")) if val else None
        task = Task(model, model, WholePairs(frames, preset).draw, losses, settings, validate)
        steps = max(1, round(preset.epochs * len(frames) / preset.batch))
        averaged = 1 if preset.optimizer == "adam" else Schedule.averaged_steps
        schedule = Schedule(
            steps, preset.batch, preset.rate, preset.optimizer, preset.weight_decay, preset.rate_drops, averaged
        )
        log.info("Training on %d pairs for %d steps, and validating on %d", len(frames), steps, len(val))
        fit(task, schedule, self.out / f"{preset.name}.safetensors", self.seed, self.hardware)
        return model, frames

    def _share_of(self, extra: list[Frame]) -> list[Frame]:
        if self.preset.extra_share and not extra:
            raise InputError(
                f"{self.preset.name} trains on frames with obstacles too. Give AR-ExD, or a folder that "
                "`roadsight insert` wrote, with --extra"
            )
        if extra and not self.preset.extra_share:
            raise InputError(f"{self.preset.name} is closed-set, and takes no --extra. Use ddstereo-open")
        chosen = np.random.default_rng(self.seed).permutation(len(extra))[: round(self.preset.extra_share * len(extra))]
        return [extra[index] for index in np.sort(chosen)]

    def _for_rig(self, frames: Sequence[Frame]) -> DDStereoPreset:
        """The preset with the rig of these frames, which must all share it."""
        rigs = [fitted_rig(frame, paired=True) for frame in frames]
        values = [PaperDetector(asdict(self.preset)).rig_values(rig) for rig in rigs]
        preset = replace(self.preset, rig=tuple(np.median(values, axis=0).tolist()))
        detector = PaperDetector(asdict(preset))
        for frame, rig in zip(frames, rigs, strict=True):
            with about(frame.calibration):
                detector.check(rig)
        return preset


@torch.no_grad()
def score(model: DDStereo, frames: Sequence[Frame], region: Region | None = None) -> Scores:
    """The model's AP on labelled pairs. Labels that are neither its own classes nor KITTI's are unknowns."""
    detector, device, scored = PaperDetector(asdict(model.preset)), next(model.parameters()).device, []
    for frame in frames:
        left, right = as_pair(frame.left, frame.right)
        answers = model.detect(torch.from_numpy(detector.views(left, right)).to(device))
        found = detector.boxes([x.numpy(force=True) for x in answers], frame.rig.for_images(*left.shape[1::-1]))
        labels = parse_labels(frame.lines, frame.rig.label_from_camera)
        scored.append((with_unknowns(labels, (*model.preset.classes, *KITTI_CLASSES)), Labels.of(found)))
    return score_boxes(scored, region, overlaps=OPEN_SET_OVERLAPS)
