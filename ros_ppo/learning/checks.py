"""Tries an algorithm's networks before any robot runs them."""

from __future__ import annotations

import numpy as np
import torch

from ros_ppo.acting.actor import Actor
from ros_ppo.algorithms import Algorithm
from ros_ppo.errors import RosPpoError
from ros_ppo.models.graph import ActorGraph
from ros_ppo.models.user_encoder import UserEncoder
from ros_ppo.plugins import cause
from ros_ppo.wire.framing import MAX_PIECES, PIECE_BYTES

_MOST_BYTES = (MAX_PIECES - 8) * PIECE_BYTES  # One message, less room for its fields.
_TOLERANCE = 0.02  # Above a GPU's rounding, on outputs that are scaled to 1.


def checked_graph(algorithm: Algorithm) -> ActorGraph:
    """Return the explorer's graph, if that learns as it is set to, and acts as it does in torch."""
    name = f"algorithm {algorithm.settings.algorithm}"
    if missing := [
        key for key in ("model", "optimizers", "explorer") if not hasattr(algorithm, key)
    ]:
        raise RosPpoError(f"{name} must set self.{missing[0]} in __init__")
    _check_weights(algorithm, name)
    own = [each.label for each in algorithm.explorer.modules() if isinstance(each, UserEncoder)]
    try:
        graph = ActorGraph(algorithm.explorer, algorithm.spec)
        weights = graph.weights(algorithm.explorer)
        size = len(graph.serialized) + sum(each.nbytes for each in weights.values())
        if size > _MOST_BYTES:
            raise RosPpoError(f"the actor takes {size >> 20} MiB, of at most {_MOST_BYTES >> 20}")
        actor = Actor.from_graph(graph.serialized, weights)
        for streams in (1, 3):  # It was traced on 2.
            _compare(actor, algorithm, streams)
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


@torch.no_grad()
def _compare(actor: Actor, algorithm: Algorithm, streams: int) -> None:
    rng, action, observation = np.random.default_rng(0), algorithm.spec.action, {}
    for key, each in algorithm.spec.actor_observations.items():
        top = 256 if each.dtype == "uint8" else 1
        observation[key] = rng.uniform(0, top, (streams, *each.shape)).astype(each.dtype)
    tensors = {key: torch.from_numpy(a).to(algorithm.device) for key, a in observation.items()}
    memory = torch.zeros(streams, actor.memory_size, device=algorithm.device)
    expected = algorithm.explorer.act(tensors, memory)[0].cpu().numpy()
    shape = (streams, sum(action.choices) or 2 * action.size)
    if expected.shape != shape:
        raise RosPpoError(f"act gives a distribution of shape {expected.shape}, not {shape}")
    found = np.asarray(actor.act(observation).distribution)
    # A new actor's means are near 0 whatever it sees, so each is measured against its own size.
    used = np.s_[:, : sum(action.choices) or action.size]
    apart = np.abs(found - expected)[used].max() if found.shape == shape else np.inf
    if not apart <= _TOLERANCE * np.abs(expected[used]).max() + 1e-6:
        raise RosPpoError(
            "its graph acts otherwise than it does. Tracing fixes whatever goes through Python, "
            "such as len(x), x.item() or an `if` on a tensor"
        )
