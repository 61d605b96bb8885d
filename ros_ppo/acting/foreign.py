"""An ONNX policy that was trained elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ros_ppo.acting.actor import Actor, Decision
from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import known_shape
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import Array, ObservationSpec, Spec

_DTYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(double)": np.float64}


class ForeignActor(Actor):
    """The model's inputs are the observations by name. Its output `action` is in robot units.

    The batch size may be dynamic or 1. An input `memory` and an output `next_memory` are optional.
    """

    def __init__(self, session: Any, settings: Settings) -> None:
        self._session, self.metadata = session, session.get_modelmeta().custom_metadata_map
        self._inputs = {each.name: each for each in session.get_inputs()}
        self._outputs = self._chosen_outputs([each.name for each in session.get_outputs()])
        self.memory_size = self._memory_size()
        self._low, self._high = np.array(settings.action.low), np.array(settings.action.high)
        observed = settings.enabled_observations
        taken = sorted(self._inputs.keys() - {"memory"})
        if taken != list(observed):
            raise RosPpoError(
                f"the model's inputs are {', '.join(taken)}, "
                f"but the observations are {', '.join(observed)}"
            )
        specs = {name: self._spec_of(name, each, settings) for name, each in observed.items()}
        self.spec = Spec(observations=specs, action=settings.action.spec())
        # An output's stated shape may be dynamic, so only running the model shows it.
        blank = {name: np.zeros((1, *each.shape), each.dtype) for name, each in specs.items()}
        self._run(blank, np.zeros((1, self.memory_size), np.float32))

    def act(
        self, observation: Mapping[str, Array], memory: Array | None = None, *_: Any, **__: Any
    ) -> Decision:
        streams = len(next(iter(observation.values())))
        memory = np.zeros((streams, self.memory_size), np.float32) if memory is None else memory
        rows = [
            self._run({name: array[[row]] for name, array in observation.items()}, memory[[row]])
            for row in range(streams)
        ]
        wanted, *state = (np.concatenate(each) for each in zip(*rows, strict=True))
        if not np.isfinite(wanted).all():
            raise RosPpoError("the policy gave NaN or infinity: check the observations")
        spec, command = self.spec.action, np.clip(wanted, self._low, self._high)
        action = spec.from_command(command)
        command = spec.to_command(action) if spec.discrete else command
        return Decision(action, command, np.zeros(streams, np.float32), state[0] if state else None)

    def _run(self, observation: Mapping[str, Array], memory: Array) -> list[Array]:
        """Return one robot's command, and any next memory."""
        given = {**observation, "memory": memory}
        inputs = {name: given[name].astype(_DTYPES[it.type]) for name, it in self._inputs.items()}
        try:
            action, *state = self._session.run(self._outputs, inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise RosPpoError(f"the model cannot run: {' '.join(str(error).split())}") from None
        action, commands = np.asarray(action), self.spec.action.commands
        if commands and action.dtype.kind in "iu" and action.size == 1:
            if not 0 <= action.item() < len(commands):
                raise RosPpoError(f"the model chose {action.item()}, of {len(commands)} choices")
            action = np.array([commands[action.item()]])
        if action.shape != (1, len(self._low)) or action.dtype.kind != "f":
            raise RosPpoError(
                f"the model's output {self._outputs[0]} is {action.dtype} "
                f"{_shape_text(action.shape[1:])}, "
                f"but the action is float32 {_shape_text(self._low.shape)}"
            )
        if state and state[0].shape != memory.shape:
            raise RosPpoError(f"the model's next_memory is not {_shape_text(memory.shape[1:])}")
        return [action, *state]

    def _chosen_outputs(self, names: list[str]) -> list[str]:
        state = ["next_memory"] if "memory" in self._inputs else []
        if state and "next_memory" not in names:
            raise RosPpoError("the model has an input memory, but no output next_memory")
        actions = ["action"] if "action" in names else [n for n in names if n != "next_memory"]
        if len(actions) != 1:
            raise RosPpoError(
                f"the model's outputs are {', '.join(names)}: name one of them `action`"
            )
        return [*actions, *state]

    def _memory_size(self) -> int:
        if (memory := self._inputs.get("memory")) is None:
            return 0
        size = memory.shape[1] if len(memory.shape) == 2 else None
        if not isinstance(size, int) or memory.type != "tensor(float)":
            raise RosPpoError("the model's input memory must be float32 [batch, a fixed size]")
        return size

    def _spec_of(self, name: str, each: ObservationSettings, settings: Settings) -> ObservationSpec:
        """Return the input's spec. Sizes that depend on a message are checked when it arrives."""
        taken, shape = self._inputs[name], known_shape(each, settings)
        dtype, batch, stated = _DTYPES.get(taken.type), taken.shape[:1], taken.shape[1:]
        fixed = [size if isinstance(size, int) else None for size in (*batch, *stated)]
        fits = len(stated) == len(shape) and all(
            None in pair or pair[0] == pair[1] for pair in zip(fixed, (1, *shape), strict=True)
        )
        wanted = "uint8" if each.type == "image" else "float32"
        # An image must be uint8: with floats, the range could be 0 to 1 or 0 to 255.
        if not fits or dtype is None or (dtype == np.uint8) != (wanted == "uint8"):
            raise RosPpoError(
                f"the model's input {name} is {taken.type} {taken.shape}, "
                f"but observations.{name} gives {wanted} {_shape_text(shape)}"
            )
        sizes = [ours or theirs for ours, theirs in zip(shape, fixed[1:], strict=True)]
        if None in sizes:
            raise RosPpoError(f"the model's input {name} is {taken.shape}: give it a fixed size")
        return ObservationSpec.model_validate(
            {"shape": sizes, "dtype": wanted, "frames": each.frames}
        )


def _shape_text(shape: Sequence[int | None]) -> str:
    return f"[{', '.join(['batch', *(str(size or 'size') for size in shape)])}]"
