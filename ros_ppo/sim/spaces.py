"""Gymnasium's spaces as a `Spec`, and its values as the arrays that a policy takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ros_ppo.errors import RosPpoError
from ros_ppo.experience import stack_frames
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import ActionSpec, Array, Arrays, ObservationSpec

MASK = "action_mask"
_GRAPH_NAMES = ("action", "distribution", "memory", "next_memory", "team_state")
_MAX_CHANNELS = 4


class Observations:
    """A uint8 `Box` of two or three axes is an image. Anything else is flattened, or one-hot.

    Each observation takes `frames` and `critic_only` from its entry in `settings`.
    """

    def __init__(self, space: spaces.Space, settings: Mapping[str, ObservationSettings]) -> None:
        self._parts: dict[str, tuple[str | None, spaces.Space]] = {"observation": (None, space)}
        if isinstance(space, spaces.Dict):
            self._parts = {
                f"{key}_" if key in _GRAPH_NAMES else str(key): (key, part)
                for key, part in space.items()
                if key != MASK
            }
        self.specs = {
            name: _observation_spec(part, settings.get(name, ObservationSettings()))
            for name, (_, part) in self._parts.items()
        }

    def convert(self, observation: Any, before: Arrays | None) -> Arrays:
        """Return arrays with stacked frames. `before` is the last result, or None after a reset."""
        arrays = {}
        for name, (key, space) in self._parts.items():
            value, spec = observation if key is None else observation[key], self.specs[name]
            if spec.is_image:
                frame = _channels_last(np.array(value, np.uint8))
            else:
                flat = value if isinstance(space, spaces.Box) else spaces.flatten(space, value)
                frame = np.array(flat, np.float32).ravel()
            arrays[name] = (
                stack_frames(before[name], frame) if before else np.tile(frame, spec.frames)
            )
        return arrays


def _observation_spec(space: spaces.Space, settings: ObservationSettings) -> ObservationSpec:
    frames, hidden = settings.frames, settings.critic_only
    if isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) in (2, 3):
        height, width, channels = _channels_last(space.low).shape
        shape = (height, width, frames * channels)
        return ObservationSpec(shape=shape, dtype="uint8", frames=frames, critic_only=hidden)
    if not space.is_np_flattenable:
        raise RosPpoError(f"the observation space {space} has no fixed size")
    size = frames * spaces.flatdim(space)
    return ObservationSpec(shape=(size,), frames=frames, critic_only=hidden)


def _channels_last(image: Array) -> Array:
    if image.ndim == 3 and image.shape[0] <= _MAX_CHANNELS < image.shape[2]:
        return np.moveaxis(image, 0, -1)
    return np.atleast_3d(image)


def action_spec(space: spaces.Space, *, masked: bool) -> ActionSpec:
    if isinstance(space, spaces.Discrete):
        return ActionSpec(choices=(int(space.n),), masked=masked)
    if isinstance(space, spaces.MultiDiscrete):
        return ActionSpec(choices=tuple(space.nvec.ravel().tolist()), masked=masked)
    if isinstance(space, spaces.MultiBinary):
        return ActionSpec(choices=(2,) * spaces.flatdim(space), masked=masked)
    if isinstance(space, spaces.Box) and space.is_bounded() and (space.low < space.high).all():
        low, high = (tuple(bound.ravel().tolist()) for bound in (space.low, space.high))
        return ActionSpec(low=low, high=high)
    raise RosPpoError(f"the action space {space} is neither discrete nor a Box with a finite range")


def to_action(space: spaces.Space, command: Array) -> Any:
    if isinstance(space, spaces.Discrete):
        return int(command[0] + space.start)
    action = command.reshape(space.shape or ()).astype(space.dtype)
    return action + space.start if isinstance(space, spaces.MultiDiscrete) else action


def find_mask(observation: Any, info: Mapping[str, Any]) -> Array | None:
    """Return the available actions, from the observation or the info, as one flat array."""
    inside = isinstance(observation, dict) and MASK in observation
    mask = observation[MASK] if inside else info.get(MASK)
    return None if mask is None else np.hstack(mask).astype(bool)
