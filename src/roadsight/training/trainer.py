"""The training loop. Each sample is drawn from its own number, so a run resumes exactly, and on any number of GPUs."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.utils import gather_object, send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from roadsight.errors import InputError
from roadsight.training.checkpoint import Checkpoint
from roadsight.training.curves import write_curves
from roadsight.training.optimizer import Optimizers
from roadsight.training.processes import Hardware, mean_over_processes

log = logging.getLogger(__name__)

_WARMUP_STEPS = 60
_DECAY_SHARE = 0.6
_SAVE_EVERY_S = 60
_VALIDATIONS = 10


@dataclass(frozen=True)
class Schedule:
    """The rate warms up and holds. Then it falls to zero, or by a factor of ten at each of the `drops`."""

    steps: int
    batch: int  # over all processes
    rate: float
    optimizer: str = "muon"
    weight_decay: float = 0.0  # Adam's
    drops: tuple[float, ...] = ()  # shares of the steps
    averaged_steps: int = 80  # the result is the running mean of about this many

    def factor(self, step: int) -> float:
        late = 0.1 ** sum(step >= drop * self.steps for drop in self.drops)
        return min(
            (step + 1) / _WARMUP_STEPS, late if self.drops else (self.steps - step) / (_DECAY_SHARE * self.steps), 1
        )


class Batch(NamedTuple):
    tensors: tuple[Any, ...]
    files: Sequence[str] = ()  # that it came from


@dataclass(frozen=True)
class Task:
    """`network` is the part of `model` that learns."""

    model: nn.Module
    network: nn.Module
    draw: Callable[[int, range], Batch]  # from the seed and the samples' numbers
    losses: Callable[..., dict[str, Tensor]]  # of a batch's tensors
    settings: dict[str, Any] = field(default_factory=dict)  # what else a resumed run must share
    validate: Callable[[], dict[str, float]] | None = None
    frozen_norm: bool = False  # keep batch norm's statistics
    output_share: float = 0.02  # of Muon's rate, for the layers that give the answers


def drawn(batch: Callable[[np.random.Generator, int], Any]) -> Callable[[int, range], Batch]:
    """A `Task.draw` from a function of a generator and a count."""

    def draw(seed: int, samples: range) -> Batch:
        made = batch(np.random.default_rng([seed, samples.start]), len(samples))
        return made if isinstance(made, Batch) else Batch(made)

    return draw


def fit(task: Task, schedule: Schedule, path: Path, seed: int = 0, hardware: Hardware | None = None) -> Checkpoint:
    """Train in place, with a checkpoint at `path` and curves beside it. The model ends on the CPU."""
    hardware = hardware or Hardware()
    accelerator, network = hardware.accelerator, task.network
    task.model.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = Optimizers(
        network, schedule.optimizer, schedule.rate, schedule.weight_decay, hardware.dtype, task.output_share
    )
    state, average = _resumed(task, optimizers, path, task.settings | asdict(schedule) | {"seed": seed})
    scored = accelerator.prepare_model(_Scored(task))
    _train_mode(task)

    totals: defaultdict[str, float] = defaultdict(float)
    saved_at, saved_step = time.monotonic(), state.step
    for step, batch in enumerate(_batches(task, schedule, seed, state.step, hardware), state.step):
        if isinstance(batch, InputError):
            raise batch
        torch.manual_seed(int(np.random.default_rng([seed, step, accelerator.process_index]).integers(2**31)))
        with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=hardware.dtype == torch.bfloat16):
            named = scored(*send_to_device(batch.tensors, accelerator.device))
        losses = torch.stack(list(named.values()))
        network.zero_grad()
        accelerator.backward(losses.sum())
        norm = nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        means = dict(zip(named, mean_over_processes(losses.detach()).tolist(), strict=True))
        if not np.isfinite(sum(means.values()) + norm.item()):
            raise _diverged(path, step, means, gather_object(list(batch.files)))
        optimizers.step(schedule.factor(step))
        for name, value in network.state_dict().items():
            if value.is_floating_point():
                average[name].lerp_(value, min(1.0, max(1 / schedule.averaged_steps, 2 / (step + 2))))
        for name, loss in means.items():
            totals[name] += loss

        done = step + 1
        tenth = done * _VALIDATIONS // schedule.steps > step * _VALIDATIONS // schedule.steps
        if accelerator.is_main_process and (tenth or time.monotonic() - saved_at > _SAVE_EVERY_S):
            row = {name: total / (done - saved_step) for name, total in totals.items()}
            own = {name: value.clone() for name, value in network.state_dict().items()}
            network.load_state_dict(average)
            if tenth and task.validate:
                network.eval()
                row |= task.validate()
                _train_mode(task)
            state.step, state.seconds = done, state.seconds + time.monotonic() - saved_at
            state.history.append({"step": done} | row)
            state.tensors = {"model": task.model.state_dict(), "network": own} | optimizers.tensors()
            state.save(path)
            network.load_state_dict(own)
            words = ", ".join(f"{name} {value:.3f}" for name, value in row.items())
            log.info("%s: step %d of %d, %.0f min; %s", path.stem, done, schedule.steps, state.seconds / 60, words)
            write_curves(state.history, path)
            totals.clear()
            saved_at, saved_step = time.monotonic(), done
    network.load_state_dict(average)
    task.model.cpu()
    return state


class _Scored(nn.Module):
    """DistributedDataParallel needs the whole forward pass in one module."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self.losses = task.network, task.losses

    def forward(self, *tensors: Any) -> dict[str, Tensor]:
        return self.losses(*tensors)


@dataclass(frozen=True)
class _Steps(Dataset):
    task: Task
    seed: int
    count: int

    def __getitem__(self, first: int) -> Batch | InputError:
        try:
            return self.task.draw(self.seed, range(first, first + self.count))
        except InputError as error:  # raised in a worker, it would come back with a traceback in its message
            return error


def _batches(task: Task, schedule: Schedule, seed: int, first: int, hardware: Hardware) -> DataLoader:
    processes, rank = hardware.accelerator.num_processes, hardware.accelerator.process_index
    if schedule.batch % processes:
        raise InputError(f"a batch of {schedule.batch} cannot be shared among {processes} processes")
    count, workers = schedule.batch // processes, 6 * hardware.on_gpu if hardware.workers is None else hardware.workers
    starts = range(first * schedule.batch + rank * count, schedule.steps * schedule.batch, schedule.batch)
    context = "fork" if workers else None
    return DataLoader(
        _Steps(task, seed, count), None, sampler=starts, num_workers=workers, multiprocessing_context=context
    )


def _resumed(
    task: Task, optimizers: Optimizers, path: Path, settings: dict[str, Any]
) -> tuple[Checkpoint, dict[str, Tensor]]:
    """The run so far, and the average of the network's weights."""
    settings = json.loads(json.dumps(settings))
    state = Checkpoint.load(path) if path.exists() else Checkpoint(settings)
    if changed := [name for name in settings if settings[name] != state.settings.get(name)]:
        raise InputError(f"{path}: this run began with another {changed[0]}. Repeat its command, or choose a new --out")
    if state.step:
        task.model.load_state_dict(state.tensors["model"])
    average = {name: value.clone() for name, value in task.network.state_dict().items()}
    if state.step:
        task.network.load_state_dict(state.tensors["network"])
        optimizers.restore(state.tensors)
    return state, average


def _train_mode(task: Task) -> None:
    task.network.train()
    for module in task.network.modules():
        if task.frozen_norm and isinstance(module, nn.BatchNorm2d):
            module.eval()


def _diverged(path: Path, step: int, losses: dict[str, float], files: Sequence[str]) -> InputError:
    name = next((f"{name} loss" for name, value in losses.items() if not np.isfinite(value)), "gradient")
    where = f", on {', '.join(dict.fromkeys(files))}" if files else ""
    kept = f" {path} is whole, from before" if path.exists() else " Nothing was saved"
    return InputError(
        f"the {name} is not finite at step {step + 1}{where}. Check those labels, or lower the rate.{kept}"
    )
