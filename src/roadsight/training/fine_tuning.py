"""Adapting a compact model's left branch and inspector to a user's labelled frames and class names."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from roadsight.errors import InputError
from roadsight.evaluation.average_precision import score_boxes
from roadsight.geometry import Boxes
from roadsight.geometry.boxes import DONT_CARE, UNKNOWN
from roadsight.geometry.overlap import iou_2d
from roadsight.perception.attributes import SIZE
from roadsight.perception.close_ups import PEOPLE
from roadsight.perception.detector import Detector
from roadsight.perception.one_view import detect_left
from roadsight.runtime.engine import Engine
from roadsight.runtime.model_file import BUILTIN, ModelFile
from roadsight.sources.labels import Labels, parse_labels
from roadsight.synthetic.obstacles import Props, load_meshes
from roadsight.training import export
from roadsight.training.data.frames import Frame, object_frames
from roadsight.training.data.inserted import model_labels, write_inserted
from roadsight.training.data.labelled import Data, fingerprint, fitted_rig
from roadsight.training.data.left_images import LeftImages
from roadsight.training.data.people import People
from roadsight.training.detection_loss import branch_loss
from roadsight.training.inspector_loss import inspector_loss
from roadsight.training.networks.compact import Compact
from roadsight.training.presets import preset_of
from roadsight.training.processes import Hardware
from roadsight.training.trainer import Schedule, Task, drawn, fit

log = logging.getLogger(__name__)

SCHEDULE = Schedule(steps=500, batch=16, rate=0.002)
_OBSTACLE_FRAMES = 200
_VALIDATED_FRAMES = 200


@dataclass(frozen=True)
class FineTuning:
    data: Data
    out: Path
    start: Path = BUILTIN
    classes: Sequence[str] = ()  # by default the model's own, and every other that the labels hold
    meshes: Path | None = None  # of things that are to stay unknown
    effort: float = 1.0
    seed: int = 0
    hardware: Hardware = field(default_factory=Hardware)

    def run(self) -> Path:
        """Train, or go on training, and return the exported model."""
        file, first = ModelFile(self.start), export.load(self.start)
        if not isinstance(first, Compact):
            raise InputError(f"{self.start}: this is no compact model. Give its preset with --preset")
        own, extra, val = self.data.frames()
        kept = [*first.preset.classes, *(name.lower() for name in self.classes)]
        frames = [replace(frame.simplified(kept), rig=fitted_rig(frame, paired=False)) for frame in own + extra]
        labelled = {label for frame in frames if frame.boxes for label in frame.boxes.label.tolist()} - {DONT_CARE}
        model = with_classes(first, self.classes or [*first.preset.classes, *sorted(labelled)])
        new = [name for name in model.preset.classes if name not in first.preset.classes]
        if absent := [name for name in new if name not in labelled]:
            raise InputError(f"no label has the class {absent[0]}. The labels have: {', '.join(sorted(labelled))}")
        if not labelled:
            raise InputError("the label files hold no objects")
        settings = {"preset": asdict(model.preset), "set of frames": fingerprint(frames), "start": file.digest}

        # A new class must not swallow every obstacle, and a class that the user did not label must not be unlearned.
        frames += self._with_obstacles(frames, kept)
        detector, unlabelled = Detector(Engine(file)), sorted(set(first.preset.classes[:-1]) - labelled)
        log.info("Classes: %s. Model-labelled: %s", ", ".join(model.preset.classes), ", ".join(unlabelled) or "none")
        frames = [_completed(frame, detector, unlabelled) for frame in frames] if unlabelled else frames

        images = LeftImages(frames, model.preset.classes, model.preset.focal_px, [*new, UNKNOWN] if new else ())
        validate = partial(_scores, model, val[:: len(val) // _VALIDATED_FRAMES + 1]) if val else None
        losses = partial(branch_loss, model.appearance)
        if new and (old := [index for index, name in enumerate(model.preset.classes[:-1]) if name not in new]):
            teacher = copy.deepcopy(model.appearance).eval().requires_grad_(False)
            teacher.to(self.hardware.accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            losses = partial(losses, teacher=teacher, kept=old)
        task = Task(
            model, model.appearance, drawn(images.batch), losses, settings, validate, frozen_norm=True, output_share=0.5
        )
        schedule = replace(SCHEDULE, steps=max(1, round(self.effort * SCHEDULE.steps)))
        fit(task, schedule, self.out / f"{model.preset.name}.safetensors", self.seed, self.hardware)
        if model.inspector and labelled & set(PEOPLE):
            people, losses = People(frames, detector), partial(inspector_loss, model.inspector)
            task = Task(model, model.inspector, drawn(people.batch), losses, settings, frozen_norm=True)
            fit(task, schedule, self.out / "inspector.safetensors", self.seed, self.hardware)
        path = self.out / f"{model.preset.name}.onnx"
        if self.hardware.accelerator.is_main_process:
            export.export(model, path, like=self.start)
        return path

    def _with_obstacles(self, frames: Sequence[Frame], kept: Sequence[str]) -> list[Frame]:
        chosen, folder = (
            frames[:: len(frames) // _OBSTACLE_FRAMES + 1],
            self.out / f"obstacles-{fingerprint(frames)[:8]}",
        )
        write_inserted(folder, chosen, Props(load_meshes(self.meshes)), 1, 4, self.seed)
        return [replace(f.simplified(kept), rig=fitted_rig(f, paired=False)) for f in object_frames(folder)]


def with_classes(model: Compact, classes: Sequence[str]) -> Compact:
    """A copy that answers for these classes. One that is new starts as a copy of `unknown`."""
    old, changed = model.preset.classes, Compact(preset_of(asdict(model.preset) | {"classes": classes}))  # type: ignore[arg-type]
    source = np.array([old.index(name if name in old else UNKNOWN) for name in changed.preset.classes])
    dense = [*source, *range(len(old), len(old) + 4)]
    sizes = len(old) + 4 + SIZE
    decoded = [*source, *range(len(old), sizes), *(sizes + 3 * source[:, None] + np.arange(3)).ravel()]
    weights = model.state_dict()
    for name in weights:
        if name.startswith("appearance.") and ".output." in name:
            weights[name] = weights[name][torch.tensor(dense if ".head." in name else decoded)]
    changed.load_state_dict(weights)
    return changed


def _completed(frame: Frame, detector: Detector, classes: Sequence[str]) -> Frame:
    assert frame.boxes is not None
    found = detect_left(detector, frame.left, frame.rig)
    free = iou_2d(found.box2d, frame.boxes.box2d[frame.boxes.label != DONT_CARE]).max(1, initial=0) < 0.4
    return replace(frame, boxes=Boxes.join([frame.boxes, model_labels(found[np.isin(found.label, classes) & free])]))


class _Eager:
    """Stands in for an `Engine`, with a model that is still in training."""

    def __init__(self, network: Compact) -> None:
        self.network, self.model, self.preset = network, self, asdict(network.preset)

    @torch.no_grad()
    def __call__(self, stage: str, *inputs: np.ndarray) -> list[np.ndarray]:
        device = next(self.network.parameters()).device
        answers = getattr(self.network, stage)(*(torch.from_numpy(x).to(device) for x in inputs))
        return [x.numpy(force=True) for x in answers]


def _scores(model: Compact, frames: Sequence[Frame]) -> dict[str, float]:
    detector = Detector(_Eager(model.eval()))  # type: ignore[arg-type]
    pairs = [(parse_labels(f.lines), Labels.of(detect_left(detector, f.left, f.rig))) for f in frames]
    return {
        name: ap
        for name, ap in score_boxes(pairs, metrics=("2d",)).headline("2d").items()
        if name.endswith(" 0.5") and not name.startswith("Unknown")
    }
