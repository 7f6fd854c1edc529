"""Where training runs: one process, or those that `torchrun` or `accelerate launch` started."""

from dataclasses import dataclass
from functools import cached_property

import torch
from accelerate import Accelerator
from torch import Tensor

from roadsight.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"  # or "cpu" or "cuda"
    precision: str = "auto"  # or "float32"
    workers: int | None = None  # that prepare batches: by default none on a CPU, and six for each GPU

    @cached_property
    def accelerator(self) -> Accelerator:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("PyTorch finds no CUDA device. Install its CUDA build, or train with --device cpu")
        return Accelerator(cpu=self.device == "cpu" or not torch.cuda.is_available())

    @property
    def on_gpu(self) -> bool:
        return self.accelerator.device.type == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        """bfloat16 where the processor has it. Elsewhere it is many times slower than float32."""
        native = torch.cuda.is_bf16_supported(False) if self.on_gpu else has_bfloat16()
        return torch.bfloat16 if native and self.precision == "auto" else torch.float32


def has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mean_over_processes(value: Tensor) -> Tensor:
    if not torch.distributed.is_initialized():
        return value
    total = value.clone()
    torch.distributed.all_reduce(total)
    return total / torch.distributed.get_world_size()
