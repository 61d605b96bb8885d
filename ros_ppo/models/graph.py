"""Exports an actor as the ONNX graph that robots run."""

from __future__ import annotations

import copy
import hashlib
import io
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ros_ppo.models.distributions import UNAVAILABLE_LOGIT
from ros_ppo.models.user_encoder import frozen_names
from ros_ppo.spec import MODEL_FORMAT, Arrays, Spec

_OPSET = 17


class _Deployed(nn.Module):
    """An actor's `act`, with tensor arguments, and the greedy command as one more output."""

    def __init__(self, actor: Any, spec: Spec, names: list[str]) -> None:
        super().__init__()
        self.actor, self._action, self._names = actor, spec.action, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self._names, tensors, strict=True))
        memory, mask = inputs.pop("memory", None), inputs.pop("action_mask", None)
        distribution, memory = self.actor.act(inputs, memory)
        if mask is not None:
            distribution = distribution.masked_fill(~mask, UNAVAILABLE_LOGIT)
        return self._greedy(distribution), distribution, *([] if memory is None else [memory])

    def _greedy(self, distribution: Tensor) -> Tensor:
        spec = self._action
        if spec.discrete:
            parts = distribution.split(list(spec.choices), -1)
            choice = torch.stack([part.argmax(-1) for part in parts], -1)
            return torch.tensor(spec.commands)[choice[:, 0]] if spec.commands else choice
        low, high = torch.tensor(spec.low), torch.tensor(spec.high)
        return low + (distribution[:, : spec.size].clamp(-1, 1) + 1) / 2 * (high - low)


def trace_onnx(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], **options: Any
) -> onnx.ModelProto:
    """Export a copy of a module, for any batch size. `options` go to `torch.onnx.export`."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes 0.1 s where the other takes 7 s.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            copy.deepcopy(module).cpu().eval(),
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in [*inputs, *outputs]},
            opset_version=_OPSET,
            dynamo=False,
            **options,
        )
    return onnx.load_from_string(file.getvalue())


class ActorGraph:
    """An actor's graph, and the names of the weights that it needs.

    Frozen weights are stored in the graph, which then has a `frozen_id`.
    """

    def __init__(self, actor: Any, spec: Spec) -> None:
        inputs = {
            key: torch.zeros(2, *each.shape, dtype=getattr(torch, each.dtype))
            for key, each in spec.actor_observations.items()
        }
        outputs = ["action", "distribution"]
        if spec.action.masked:
            inputs["action_mask"] = torch.ones(2, sum(spec.action.choices), dtype=torch.bool)
        if actor.memory_size:
            inputs["memory"] = torch.zeros(2, actor.memory_size)
            outputs.append("next_memory")
        torch.backends.mha.set_fastpath_enabled(False)  # Frozen attention would not export.
        # Without these options, weights would be folded together, or merged where equal.
        options = {"do_constant_folding": False, "keep_initializers_as_inputs": True}
        model = trace_onnx(_Deployed(actor, spec, list(inputs)), inputs, outputs, **options)
        del model.graph.input[len(inputs) :]
        changing = {f"actor.{key}" for key in actor.state_dict().keys() - frozen_names(actor)}
        self._names = [each.name for each in model.graph.initializer if each.name in changing]
        for initializer in model.graph.initializer:
            if initializer.name in changing:
                initializer.ClearField("raw_data")
        metadata = {
            "ros_ppo.format": MODEL_FORMAT,
            "ros_ppo.spec": spec.for_actor().model_dump_json(),
        }
        if actions := getattr(actor, "remembered_actions", 0):
            metadata["ros_ppo.remembered_actions"] = str(actions)
        onnx.helper.set_model_props(model, metadata)
        self.serialized: bytes = model.SerializeToString()
        frozen = len(self._names) < len(model.graph.initializer)
        self.frozen_id = hashlib.sha256(self.serialized).hexdigest()[:16] if frozen else ""

    def weights(self, actor: nn.Module) -> Arrays:
        state = actor.state_dict(prefix="actor.")
        return {name: state[name].cpu().numpy().copy() for name in self._names}
