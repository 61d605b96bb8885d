"""Checks an algorithm's networks before any robot runs them."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ros_ppo.acting.actor import Actor
from ros_ppo.algorithms import Algorithm
from ros_ppo.errors import RosPpoError
from ros_ppo.models.graph import ActorGraph
from ros_ppo.models.tracing import find_python_read
from ros_ppo.models.user_encoder import UserEncoder, frozen_names
from ros_ppo.plugins import cause
from ros_ppo.spec import Arrays
from ros_ppo.wire.framing import MAX_PIECES, PIECE_BYTES

_MAX_BYTES = (MAX_PIECES - 8) * PIECE_BYTES  # One message, minus room for its other fields.
_TOLERANCE = 0.02  # Above a GPU's rounding, on outputs that are scaled to 1.
_EXTREME_RANGES = ((0, 0), (1, 1), (-10, 10))  # Scans and images saturate at 0 and 1.


def checked_graph(algorithm: Algorithm) -> ActorGraph:
    """Return the explorer's graph. Refuse networks that cannot be trained, saved or exported."""
    name = f"algorithm {algorithm.settings.algorithm}"
    if missing := [
        key for key in ("model", "optimizers", "explorer") if not hasattr(algorithm, key)
    ]:
        raise RosPpoError(f"{name} must set self.{missing[0]} in __init__")
    _check_weights(algorithm, name)
    own = [each.label for each in algorithm.explorer.modules() if isinstance(each, UserEncoder)]
    try:
        _check_tracing(algorithm)
        graph = ActorGraph(algorithm.explorer, algorithm.spec)
        weights = graph.weights(algorithm.explorer)
        size = len(graph.serialized) + sum(each.nbytes for each in weights.values())
        if size > _MAX_BYTES:
            raise RosPpoError(f"the actor takes {size >> 20} MiB: the limit is {_MAX_BYTES >> 20}")
        actor = Actor.from_graph(graph.serialized, weights)
        for streams in (1, 3):  # It was traced on 2.
            _compare(actor, algorithm, _sample(algorithm, streams))
        for low, high in _EXTREME_RANGES:
            if _is_defined(algorithm, sample := _sample(algorithm, 3, low, high)):
                _compare(actor, algorithm, sample)
    except Exception as error:  # The errors of torch and of ONNX Runtime share no base class.
        problem = error if isinstance(error, RosPpoError) else cause(error)
        raise RosPpoError(f"{' or '.join(own) or name} cannot be exported: {problem}") from None
    return graph


def _check_weights(algorithm: Algorithm, name: str) -> None:
    groups = [group for each in algorithm.optimizers for group in each.param_groups]
    optimized = {weight for group in groups for weight in group["params"]}
    if (optimized | set(algorithm.explorer.parameters())) - set(algorithm.model.parameters()):
        raise RosPpoError(f"{name} has weights outside self.model, which would not be saved")
    named = any(each.encoder for each in algorithm.settings.enabled_observations.values())
    if named and algorithm.encoders is None:
        raise RosPpoError(f"{name} would ignore observations.*.encoder: its actor has no Encoders")
    for key, weight in algorithm.explorer.named_parameters():
        if weight.requires_grad and weight not in optimized:
            raise RosPpoError(f"{name} would never train its actor's {key}: no optimizer has it")


def _sample(algorithm: Algorithm, streams: int, low: float = 0, high: float = 1) -> Arrays:
    """Return random observations. Images stay between black and white."""
    rng, sample = np.random.default_rng(0), {}
    for key, each in algorithm.spec.actor_observations.items():
        values = rng.uniform(low, high, (streams, *each.shape))
        if each.is_image or each.dtype == "uint8":
            values = values.clip(0, 1) * (255 if each.dtype == "uint8" else 1)
        sample[key] = values.astype(each.dtype)
    return sample


def _inputs(algorithm: Algorithm, sample: Arrays) -> tuple[dict[str, Tensor], Tensor]:
    """Return the arguments of `act` at the start of an episode."""
    tensors = {key: torch.tensor(array, device=algorithm.device) for key, array in sample.items()}
    streams = len(next(iter(sample.values())))
    return tensors, torch.zeros(streams, algorithm.explorer.memory_size, device=algorithm.device)


@torch.no_grad()
def _check_tracing(algorithm: Algorithm) -> None:
    """Refuse Python branches on tensor values. Comparing outputs on samples could miss them."""
    network, (tensors, memory) = algorithm.explorer, _inputs(algorithm, _sample(algorithm, 2))
    frozen = frozen_names(network)
    weights = [each for key, each in network.state_dict().items() if key not in frozen]
    variables = [*tensors.values(), memory, *weights]
    if place := find_python_read(lambda: network.act(tensors, memory), variables):
        raise RosPpoError(
            f"{place} reads a tensor's value in Python, as `if` and item() do, and the ONNX "
            "model would keep it as a constant: use tensor operations, such as torch.where"
        )


@torch.no_grad()
def _is_defined(algorithm: Algorithm, sample: Arrays) -> bool:
    """A network may reject values that its sensor never gives, such as a negative range."""
    try:
        return bool(algorithm.explorer.act(*_inputs(algorithm, sample))[0].isfinite().all())
    except Exception:
        return False


@torch.no_grad()
def _compare(actor: Actor, algorithm: Algorithm, sample: Arrays) -> None:
    action, (tensors, memory) = algorithm.spec.action, _inputs(algorithm, sample)
    expected = algorithm.explorer.act(tensors, memory)[0].cpu().numpy()
    shape = (len(memory), sum(action.choices) or 2 * action.size)
    if expected.shape != shape:
        raise RosPpoError(f"act gives a distribution of shape {expected.shape}, not {shape}")
    found = np.asarray(actor.act(sample).distribution)
    # A new actor's means are all near 0, so the tolerance is relative to their size.
    used = np.s_[:, : sum(action.choices) or action.size]
    error = np.abs(found - expected)[used].max() if found.shape == shape else np.inf
    if not error <= _TOLERANCE * np.abs(expected[used]).max() + 1e-6:
        raise RosPpoError(
            "the ONNX model gives different outputs from the PyTorch module. Export turns Python "
            "values, such as len(x), into constants"
        )
