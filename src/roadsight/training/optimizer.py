"""The optimiser: Muon for weight matrices, Adam for the rest.

Muon (Jordan et al., 2024) steps along the orthogonalised momentum. It needs fewer steps than Adam, and steps are what
a CPU is short of. A matrix's rate is relative to its own size, because pretrained ones differ tenfold in that.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_WIDEST = 256  # orthogonalising a matrix with more rows and columns than this costs more than it saves


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.08)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.92).flatten(1).to(self.dtype))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.view(weight.shape), alpha=-group["lr"] * max(update.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz steps, which bring the singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Optimizers:
    """Muon and Adam as above, or plain Adam at one rate."""

    def __init__(
        self, network: nn.Module, kind: str, rate: float, weight_decay: float, dtype: torch.dtype, output_share: float
    ) -> None:
        learning = [weight for weight in network.parameters() if weight.requires_grad]
        self._parts = (
            _by_shape(network, rate, dtype, output_share)
            if kind == "muon"
            else [torch.optim.Adam(learning, rate, weight_decay=weight_decay, fused=True)]
        )
        self._rates = [[group["lr"] for group in part.param_groups] for part in self._parts]

    def step(self, factor: float) -> None:
        for part, rates in zip(self._parts, self._rates, strict=True):
            for group, rate in zip(part.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            part.step()

    def tensors(self) -> dict[str, dict[str, Tensor]]:
        states = {type(part).__name__: part.state_dict()["state"] for part in self._parts}
        return {
            kind: {f"{i}/{name}": x for i in state for name, x in state[i].items()} for kind, state in states.items()
        }

    def restore(self, tensors: dict[str, dict[str, Tensor]]) -> None:
        for part in self._parts:
            saved, weights = part.state_dict(), [weight for group in part.param_groups for weight in group["params"]]
            for key, value in tensors.get(type(part).__name__, {}).items():
                index, name = key.split("/")
                # Fused Adam walks through memory in step with the weight, so the two must be laid out alike.
                like = torch.empty_like(weights[int(index)]).copy_(value) if value.ndim else value
                saved["state"].setdefault(int(index), {})[name] = like
            part.load_state_dict(saved)


def _by_shape(network: nn.Module, rate: float, dtype: torch.dtype, output_share: float) -> list[torch.optim.Optimizer]:
    """Optimisers whose steps change each matrix by `rate` of its size, and a pretrained trunk's by less."""
    muon, adam = [], []
    for name, weight in network.named_parameters():
        if not weight.requires_grad:
            continue
        pretrained = name.startswith("trunk.")
        narrow = min(weight.flatten(1).shape) if weight.ndim > 1 else 1
        if narrow < 16 or "output" in name:
            adam.append(
                {"params": [weight], "lr": rate * (output_share if "output" in name else 0.05 if pretrained else 0.1)}
            )
            continue
        size = float(weight.detach().square().mean().sqrt())
        lr = rate * size * (0.3 if pretrained else 1.0)
        if narrow > _WIDEST:
            adam.append({"params": [weight], "lr": 3 * lr})  # Adam's steps are about a third of its rate
        else:
            muon.append({"params": [weight], "lr": lr, "weight_decay": 0.02 / size})
    return [Muon(muon, dtype), torch.optim.Adam(adam, betas=(0.9, 0.99), fused=True)]
