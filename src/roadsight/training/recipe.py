"""The recipe of the shipped model, from the data to one ONNX file. Every step picks up where it was stopped."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from roadsight.errors import InputError
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.obstacles import load_mesh
from roadsight.training import export
from roadsight.training.data.corpus import Corpus, dense_pair
from roadsight.training.data.frames import Frame, object_frames
from roadsight.training.data.left_images import LeftImages
from roadsight.training.data.matched_batches import FitterSamples, Reliefs
from roadsight.training.data.pairs import Pairs
from roadsight.training.data.reliefs import write_reliefs
from roadsight.training.data.rendered import write_left_obstacles, write_streets
from roadsight.training.detection_loss import detection_loss
from roadsight.training.fitter_loss import fitter_loss
from roadsight.training.matcher_loss import matcher_loss
from roadsight.training.networks.compact import Compact
from roadsight.training.presets import Preset
from roadsight.training.ranges import activation_ranges
from roadsight.training.trainer import Schedule, fit

log = logging.getLogger(__name__)

SCHEDULES = {
    "matcher": Schedule(steps=16000, batch=8, rate=0.015),
    "appearance": Schedule(steps=7500, batch=24, rate=0.012),
    "foreground": Schedule(steps=5500, batch=16, rate=0.015),
    "fitter": Schedule(steps=5000, batch=96, rate=0.015),
}
_RESTART_RATE = 0.5  # of the rate above, for weights that are trained already


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    meshes: Path | None  # obstacle models; without them, only procedural shapes
    out: Path
    start: Path | None = None  # an exported model to go on from
    effort: float = 1.0  # scales every stage's steps
    seed: int = 0
    streets: int = 220

    def run(self, stages: tuple[str, ...] = tuple(SCHEDULES)) -> Path:
        """Train these stages, leave the others as they start, and return the exported model."""
        if unknown := set(stages) - set(SCHEDULES):
            raise InputError(f"{min(unknown)!r} is not a stage. Choose from {', '.join(SCHEDULES)}")
        if not self.start and len(set(stages)) < len(SCHEDULES):
            raise InputError(
                "the stages that are left out would stay untrained. Give a model to take them from with --start"
            )
        model = self.initial_model()
        for stage in SCHEDULES:
            if stage in stages:
                getattr(self, f"train_{stage}")(model)
        path = self.out / f"{model.preset.name}.onnx"
        graph = export.trace(model)
        export.export(model, path, graph)
        export.export(model, path, graph, activation_ranges(path, self.corpus.detector_pairs()[::15]))
        return path

    def initial_model(self) -> Compact:
        if self.start:
            return export.load(self.start)
        torch.manual_seed(self.seed)
        model = Compact(Preset())
        published = load_file(hf_hub_download(model.preset.trunk_weights, "model.safetensors"))
        trunk = model.appearance.trunk
        trunk.load_state_dict({name: published[name] for name in trunk.state_dict()})
        return model

    def train_matcher(self, model: Compact) -> None:
        rendered = [dense_pair(frame, self.out / "streets" / "disparity", "rendered") for frame in self._streets]
        pairs = Pairs(list(zip([*self.corpus.matcher_pairs(), rendered], (0.4, 0.15, 0.2, 0.25), strict=True)))

        def losses(rng: np.random.Generator, count: int) -> dict[str, Tensor]:
            views, truth, weight = pairs.batch(rng, count)
            logits, blend = model.matcher(views)
            return matcher_loss(logits, blend, truth, weight)

        self._fit("matcher", model.matcher, losses)

    def train_appearance(self, model: Compact) -> None:
        frames, folder = self.corpus.left_images(), self.out / "left-obstacles"
        log.info("Placing obstacles into a third of the left images")
        write_left_obstacles(folder, frames[::3], self._library, self.seed + 2)
        by_name = {frame.name: frame for frame in frames + object_frames(folder)}
        images = LeftImages([*by_name.values(), *self._streets], model.preset.classes, model.preset.training_focal_px)
        self._fit_detection("appearance", model, images)

    def train_foreground(self, model: Compact) -> None:
        self._fit_detection("foreground", model, Reliefs(self._matched_obstacles(model)))

    def train_fitter(self, model: Compact) -> None:
        samples = FitterSamples(self._matched_obstacles(model))

        def losses(rng: np.random.Generator, count: int) -> dict[str, Tensor]:
            patches, wanted = samples.batch(rng, count)
            return fitter_loss(model.fitter(patches), wanted)

        self._fit("fitter", model.fitter, losses)

    def _matched_obstacles(self, model: Compact) -> Path:
        folder, labeller = self.out / "reliefs", self.out / "labeller.onnx"
        if not labeller.exists():
            export.export(model, labeller)
        log.info("Placing obstacles into pairs, and matching them")
        write_reliefs(folder, self.corpus.detector_pairs(), 6, labeller, self._library, self.seed + 3)
        streets = [replace(frame, name=f"street_{frame.name}") for frame in self._streets]
        write_reliefs(folder, streets, 1, labeller, self._library, self.seed + 4)
        return folder

    def _fit_detection(self, stage: str, model: Compact, samples: LeftImages | Reliefs) -> None:
        branch = getattr(model, stage)

        def losses(rng: np.random.Generator, count: int) -> dict[str, Tensor]:
            images, targets = samples.batch(rng, count)
            features, dense = branch(images)
            return detection_loss(features, dense, branch.decoder, targets)

        self._fit(stage, branch, losses)

    def _fit(
        self, stage: str, network: nn.Module, losses: Callable[[np.random.Generator, int], dict[str, Tensor]]
    ) -> None:
        schedule = SCHEDULES[stage]
        rate = schedule.rate * (_RESTART_RATE if self.start else 1)
        schedule = replace(schedule, steps=max(1, round(self.effort * schedule.steps)), rate=rate)
        fit(network, losses, schedule, self.out / f"{stage}.pt", self.seed)

    @cached_property
    def _library(self) -> list[Mesh]:
        paths = sorted(self.meshes.glob("*.glb")) if self.meshes else []
        if self.meshes and not paths:
            raise InputError(f"{self.meshes}: there are no .glb files here")
        return [load_mesh(path) for path in paths]

    @cached_property
    def _streets(self) -> list[Frame]:
        log.info("Rendering %d streets", self.streets)
        write_streets(self.out / "streets", self.streets, self._library, self.seed + 1)
        return object_frames(self.out / "streets")
