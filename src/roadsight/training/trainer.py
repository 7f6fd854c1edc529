"""The training loop, which resumes exactly after a kill."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from roadsight.files import replacing
from roadsight.training.optimizer import optimizers

log = logging.getLogger(__name__)

_WARMUP_STEPS = 60
_DECAY_SHARE = 0.6
_AVERAGED_STEPS = 80
_SAVE_EVERY_S = 60


@dataclass(frozen=True)
class Schedule:
    """The rate warms up, holds, and then falls to zero. A run that is still holding can be given more steps."""

    steps: int
    batch: int
    rate: float

    def factor(self, step: int) -> float:
        return min(1.0, (step + 1) / _WARMUP_STEPS, (self.steps - step) / (_DECAY_SHARE * self.steps))


def fast_dtype() -> torch.dtype:
    """bfloat16 where the processor has it. Elsewhere it is many times slower than float32."""
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def fit(
    network: nn.Module,
    losses: Callable[[np.random.Generator, int], dict[str, Tensor]],
    schedule: Schedule,
    checkpoint: Path,
    seed: int,
) -> None:
    """Train `network` in place, and leave it with the average of its last weights.

    `losses` draws a batch of the given size from the generator, and scores it.
    """
    dtype = fast_dtype()
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    steppers = optimizers(network, schedule.rate, dtype)
    rates = [group["lr"] for stepper in steppers for group in stepper.param_groups]
    average = {name: value.clone() for name, value in network.state_dict().items()}
    first, seconds = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        network.load_state_dict(saved["network"])
        for stepper, state in zip(steppers, saved["optimizers"], strict=True):
            stepper.load_state_dict(state)
        average, first, seconds = saved["average"], saved["step"], saved["seconds"]
    groups = [group for stepper in steppers for group in stepper.param_groups]

    totals: defaultdict[str, float] = defaultdict(float)
    saved_at, saved_step = time.monotonic(), first
    for step in range(first, schedule.steps):
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate * schedule.factor(step)
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            named = losses(rng, schedule.batch)
        network.zero_grad()
        torch.stack(list(named.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10.0, error_if_nonfinite=True)
        for stepper in steppers:
            stepper.step()
        for name, value in network.state_dict().items():
            if value.is_floating_point():
                average[name].lerp_(value, max(1 / _AVERAGED_STEPS, 2 / (step + 2)))
        for name, loss in named.items():
            totals[name] += loss.item()

        done, elapsed = step + 1, time.monotonic() - saved_at
        if elapsed > _SAVE_EVERY_S or done == schedule.steps:
            seconds += elapsed
            state = {"network": network.state_dict(), "average": average, "step": done, "seconds": seconds}
            with replacing(checkpoint) as file:
                torch.save(state | {"optimizers": [stepper.state_dict() for stepper in steppers]}, file)
            means = ", ".join(f"{name} {total / (done - saved_step):.3f}" for name, total in totals.items())
            log.info("%s: step %d of %d, %.0f min; %s", checkpoint.stem, done, schedule.steps, seconds / 60, means)
            totals.clear()
            saved_at, saved_step = time.monotonic(), done
    network.load_state_dict(average)
