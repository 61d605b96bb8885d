"""Optimisers' state as tensors named `optimizer/NUMBER/WEIGHT/NAME`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from torch import Tensor
from torch.optim import Optimizer

from ros_ppo.spec import under

_ByWeight = dict[int, dict[str, Tensor]]


def moments(optimizers: Sequence[Optimizer]) -> dict[str, Tensor]:
    return {
        f"optimizer/{number}/{weight}/{name}": value
        for number, optimizer in enumerate(optimizers)
        for weight, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
        if isinstance(value, Tensor)
    }


def load_moments(optimizers: Sequence[Optimizer], state: Mapping[str, Tensor]) -> None:
    for number, optimizer in enumerate(optimizers):
        saved: _ByWeight = {}
        for key, tensor in under(f"optimizer/{number}/", state).items():
            weight, name = key.split("/")
            saved.setdefault(int(weight), {})[name] = tensor.clone()
        optimizer.load_state_dict({**optimizer.state_dict(), "state": _split(saved, optimizer)})


def _split(saved: _ByWeight, optimizer: Optimizer) -> _ByWeight:
    """Split Adam's moments by weight. Checkpoint format 1 stores each as one flat vector."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    sizes, flat = [weight.numel() for weight in weights], saved.get(0, {})
    if "exp_avg" not in flat or flat["exp_avg"].shape != (sum(sizes),):
        return saved
    split = {number: {"step": flat["step"].clone()} for number in range(len(weights))}
    for name in flat.keys() - {"step"}:
        for number, part in enumerate(flat[name].split(sizes)):
            split[number][name] = part.view_as(weights[number])
    return split
