"""The actor runtime that the collector and a deployed policy share."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from ros_ppo.acting.inputs import checked, checked_observation
from ros_ppo.acting.sampling import Sampler
from ros_ppo.acting.sessions import open_session
from ros_ppo.acting.vision import Vision, separated
from ros_ppo.errors import RosPpoError
from ros_ppo.settings.view import VIEW_KEY
from ros_ppo.spec import MODEL_FORMAT, Array, Arrays, Spec


class Decision(NamedTuple):
    """`[stream, ...]` arrays: the action as buffers store it, and the command for the robot."""

    action: Array
    command: Array
    log_prob: Array
    next_memory: Array | None
    distribution: Array | None = None


def with_weights(graph: bytes, weights: Arrays, metadata: Mapping[str, str] | None = None) -> bytes:
    """Return a complete ONNX model from a graph without weights."""
    model = onnx.load_from_string(graph)
    for initializer in model.graph.initializer:
        # `SessionOptions.add_initializer` would avoid this copy, but can give wrong outputs.
        if not initializer.raw_data:  # Frozen weights are there already.
            initializer.raw_data = weights[initializer.name].tobytes()
    for key, value in (metadata or {}).items():
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


class Actor:
    """An exported policy, in ONNX Runtime on one thread."""

    _graph = b""
    vision: Vision | None = None
    """The network that computes ranges from a colour camera's frames, if the policy has one."""

    def __init__(self, model: bytes) -> None:
        self._session = open_session(model)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if self.metadata.get("ros_ppo.format") != MODEL_FORMAT:
            raise RosPpoError("not a model that this version's `ros-ppo export` writes")
        if VIEW_KEY in self.metadata:
            actor, vision = separated(model)
            self._session, self.vision = open_session(actor), Vision(vision)
        self.spec = Spec.model_validate_json(self.metadata["ros_ppo.spec"])
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        self.memory_size: int = shapes["memory"][1] if "memory" in shapes else 0
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._weight_inputs: Arrays = {}

    @classmethod
    def from_graph(cls, graph: bytes, weights: Arrays, previous: Actor | None = None) -> Actor:
        """Return an actor from a learner's graph and weights.

        A graph with frozen weights is slow to open. For such a graph, the trained weights become
        inputs of each run, so that the ONNX Runtime session of the `previous` actor can be reused.
        """
        if previous and previous._weight_inputs and previous._graph == graph:
            actor = copy.copy(previous)
        else:
            model = onnx.load_from_string(graph)
            held = model.graph.initializer
            if not any(each.raw_data for each in held):
                return cls(with_weights(graph, weights))
            for place, each in reversed(list(enumerate(held))):
                if not each.raw_data:
                    given = onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)
                    model.graph.input.append(given)
                    del held[place]
            actor = cls(model.SerializeToString())
        inputs = [each for each in actor._session.get_inputs() if each.name.startswith("actor.")]
        actor._weight_inputs = {
            each.name: weights[each.name].reshape(each.shape) for each in inputs
        }
        actor._graph = graph
        return actor

    @classmethod
    def load(cls, path: str | Path) -> Actor:
        try:
            return cls(Path(path).expanduser().read_bytes())
        except (OSError, RosPpoError) as error:
            raise RosPpoError(f"cannot load the model {path}: {error}") from None

    def act(
        self,
        observation: Mapping[str, Array],
        memory: Array | None = None,
        action_mask: Array | None = None,
        sampler: Sampler | None = None,
    ) -> Decision:
        """Choose actions for a `[stream, ...]` observation: with `sampler`, or else greedily.

        A `memory` of None means the start of an episode. A greedy decision has no `log_prob`.
        """
        spec = self.spec.action
        inputs = checked_observation(observation, self.spec.observations)
        streams = len(next(iter(inputs.values())))
        if self.memory_size and memory is None:
            inputs["memory"] = np.zeros((streams, self.memory_size), np.float32)
        elif self.memory_size:
            inputs["memory"] = checked("memory", memory, (self.memory_size,), "float32", streams)
        if spec.masked:
            inputs["action_mask"] = self._checked_mask(action_mask, streams)
        inputs |= self._weight_inputs
        command, distribution, *state = self._session.run(self._outputs, inputs)
        if not np.isfinite(distribution).all():
            raise RosPpoError("the policy gave NaN or infinity: check the observations")
        next_memory = state[0] if state else None
        if sampler:
            action, log_prob = sampler.draw(spec, distribution)
            if "ros_ppo.remembered_actions" in self.metadata:
                state[0][:, -spec.size :] = action  # The graph put the greedy action there.
            return Decision(action, spec.to_command(action), log_prob, next_memory, distribution)
        if spec.discrete:
            action = spec.from_command(command)
        else:
            action = np.clip(distribution[:, : spec.size], -1, 1)
        return Decision(action, command, np.zeros(streams, np.float32), next_memory, distribution)

    def _checked_mask(self, mask: Array | None, streams: int) -> Array:
        choices = self.spec.action.choices
        if mask is None:
            return np.ones((streams, sum(choices)), bool)
        mask = checked("action_mask", mask, (sum(choices),), "bool", streams)
        available = np.logical_or.reduceat(mask, np.cumsum((0, *choices[:-1])), -1)
        if not available.all():
            stream, dimension = np.argwhere(~available)[0]
            raise RosPpoError(
                f"action_mask leaves stream {stream} no available action in dimension {dimension}"
            )
        return mask
