"""The recipe of the shipped model, from the data to one ONNX file. Every step picks up where it was stopped."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from roadsight.errors import InputError
from roadsight.perception.detector import Detector
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import ModelFile
from roadsight.synthetic.mesh import Mesh
from roadsight.synthetic.obstacles import load_meshes
from roadsight.training import export
from roadsight.training.data.corpus import Corpus, dense_pair
from roadsight.training.data.extras import Extras
from roadsight.training.data.frames import Frame, object_frames
from roadsight.training.data.left_images import LeftImages
from roadsight.training.data.matched_batches import FitterSamples, Reliefs
from roadsight.training.data.pairs import Pairs
from roadsight.training.data.people import People
from roadsight.training.data.reliefs import write_reliefs
from roadsight.training.data.rendered import write_left_obstacles, write_streets
from roadsight.training.detection_loss import branch_loss
from roadsight.training.fitter_loss import fitter_loss
from roadsight.training.matcher_loss import matcher_loss
from roadsight.training.models import pretrained, with_inspector
from roadsight.training.networks.compact import Compact
from roadsight.training.presets import CompactPreset
from roadsight.training.processes import Hardware
from roadsight.training.pruning import pruned, with_pruned_inspector
from roadsight.training.pupils import AppearancePupil, InspectorPupil
from roadsight.training.trainer import Batch, Schedule, Task, drawn, fit

log = logging.getLogger(__name__)

SCHEDULES = {
    "matcher": Schedule(steps=33600, batch=8, rate=0.015),
    "appearance": Schedule(steps=7500, batch=24, rate=0.012),
    "pruned": Schedule(steps=16000, batch=32, rate=0.008, averaged_steps=700),
    "inspector": Schedule(steps=8000, batch=64, rate=0.015, averaged_steps=500),
    "foreground": Schedule(steps=30000, batch=24, rate=0.015, averaged_steps=400),
    "fitter": Schedule(steps=30000, batch=256, rate=0.015, averaged_steps=1000),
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
    preset: CompactPreset = CompactPreset()  # unless there is a model to start from
    hardware: Hardware = field(default_factory=Hardware)
    _made: dict[str, People] = field(default_factory=dict, init=False)

    def run(self, stages: tuple[str, ...] = tuple(SCHEDULES)) -> Path:
        """Train these stages, leave the others as they start, and return the exported model."""
        if unknown := set(stages) - set(SCHEDULES):
            raise InputError(f"{min(unknown)!r} is not a stage. Choose from {', '.join(SCHEDULES)}")
        if not self.start and len(set(stages)) < len(SCHEDULES):
            raise InputError(
                "the stages that are left out would stay untrained. Give a model to take them from with --start"
            )
        model = export.load(self.start) if self.start else pretrained(self.preset, self.seed)
        if not isinstance(model, Compact):
            raise InputError(f"{self.start}: this is no compact model. Give its preset with --preset")
        for stage in SCHEDULES:
            if stage in stages:
                model = self._shaped_for(stage, model)
                getattr(self, f"train_{stage}")(model)
        path = self.out / f"{model.preset.name}.onnx"
        if self.hardware.accelerator.is_main_process:
            export.export(model, path, self.corpus.detector_pairs())
        return path

    def train_matcher(self, model: Compact) -> None:
        rendered = [dense_pair(frame, self.out / "streets" / "disparity", "rendered") for frame in self._streets]
        pairs = Pairs(list(zip([*self.corpus.matcher_pairs(), rendered], (0.4, 0.15, 0.2, 0.25), strict=True)))

        def losses(views: Tensor, truth: Tensor, weight: Tensor) -> dict[str, Tensor]:
            logits, blend = model.matcher(views)
            return matcher_loss(logits, blend, truth, weight)

        self._fit("matcher", model, pairs.batch, losses)

    def train_appearance(self, model: Compact) -> None:
        self._fit("appearance", model, self._left_images(model).batch, partial(branch_loss, model.appearance))

    def train_pruned(self, model: Compact) -> None:
        images = self._left_images(model)
        pupil = AppearancePupil(model.appearance, self._examples(images.batch, 32)[0], self.hardware.accelerator.device)
        self._fit("pruned", model, images.batch, pupil.losses, pupil)

    def train_inspector(self, model: Compact) -> None:
        assert model.inspector
        people = self._people(model)
        pupil = InspectorPupil(model.inspector, self._examples(people.batch, 128)[0], self.hardware.accelerator.device)
        self._fit("inspector", model, people.batch, pupil.losses, pupil)

    def train_foreground(self, model: Compact) -> None:
        reliefs = Reliefs(self._matched_obstacles(model))
        self._fit("foreground", model, reliefs.batch, partial(branch_loss, model.foreground))

    def train_fitter(self, model: Compact) -> None:
        samples = FitterSamples(self._matched_obstacles(model))
        self._fit("fitter", model, samples.batch, lambda patches, wanted: fitter_loss(model.fitter(patches), wanted))

    def _shaped_for(self, stage: str, model: Compact) -> Compact:
        if stage == "pruned" and not model.preset.trunk_inner_widths:
            return pruned(model, self._examples(self._left_images(model).batch, 24, 10))
        if stage == "inspector" and not model.inspector:
            people = self._people(model)  # before there is an inspector that knows nothing
            return with_pruned_inspector(with_inspector(model, self.seed), self._examples(people.batch, 256, 4))
        return model

    def _examples(
        self, batch: Callable[[np.random.Generator, int], Batch], count: int, batches: int = 1
    ) -> list[Tensor]:
        rng = np.random.default_rng(self.seed)
        return [batch(rng, count).tensors[0] for _ in range(batches)]

    def _left_images(self, model: Compact) -> LeftImages:
        return LeftImages(self._left_frames, model.preset.classes, model.preset.training_focal_px, extras=self._extras)

    def _people(self, model: Compact) -> People:
        if "people" not in self._made:
            self._made["people"] = People(
                self._left_frames, Detector(Engine(ModelFile(self._labeller(model)))), self._extras
            )
        return self._made["people"]

    def _labeller(self, model: Compact) -> Path:
        if not (path := self.out / "labeller.onnx").exists():
            export.export(model, path)
        return path

    def _matched_obstacles(self, model: Compact) -> Path:
        folder, labeller = self.out / "reliefs", self._labeller(model)
        log.info("Placing obstacles into pairs, and matching them")
        write_reliefs(folder, self.corpus.detector_pairs(), 28, labeller, self._library, self.seed + 3)
        streets = [replace(frame, name=f"street_{frame.name}") for frame in self._streets]
        write_reliefs(folder, streets, 3, labeller, self._library, self.seed + 4)
        return folder

    def _fit(
        self,
        stage: str,
        model: Compact,
        batch: Callable,
        losses: Callable[..., dict[str, Tensor]],
        network: nn.Module | None = None,
    ) -> None:
        schedule = SCHEDULES[stage]
        rate = schedule.rate * (_RESTART_RATE if self.start else 1)
        schedule = replace(schedule, steps=max(1, round(self.effort * schedule.steps)), rate=rate)
        task = Task(model, network or getattr(model, stage), drawn(batch), losses, {"preset": asdict(model.preset)})
        fit(task, schedule, self.out / f"{stage}.safetensors", self.seed, self.hardware)

    @cached_property
    def _library(self) -> list[Mesh]:
        return load_meshes(self.meshes)

    @cached_property
    def _extras(self) -> Extras:
        log.info("Cutting out people, cars and clutter")
        return Extras(self.corpus.left_images(), Detector(Engine(ModelFile())), self.out / "silhouettes", self.seed)

    @cached_property
    def _left_frames(self) -> list[Frame]:
        frames, folder = self.corpus.left_images(), self.out / "left-obstacles"
        log.info("Placing obstacles into a third of the left images")
        write_left_obstacles(folder, frames[::3], self._library, self.seed + 2)
        by_name = {frame.name: frame for frame in frames + object_frames(folder)}
        return [*by_name.values(), *self._streets]

    @cached_property
    def _streets(self) -> list[Frame]:
        log.info("Rendering %d streets", self.streets)
        write_streets(self.out / "streets", self.streets, self._library, self.seed + 1)
        return object_frames(self.out / "streets")
