"""Checks an actor's inputs, so that an error names the wrong one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array, Arrays, ObservationSpec


def checked_observation(observation: Any, specs: Mapping[str, ObservationSpec]) -> Arrays:
    """Return the arrays that `specs` name, with one batch size. Others are ignored."""
    if not isinstance(observation, Mapping):
        raise RosPpoError(f"the observation must be a dict of {', '.join(specs)}")
    arrays: Arrays = {}
    streams = None
    for name, spec in specs.items():
        if name not in observation:
            given = ", ".join(map(str, observation)) or "nothing"
            raise RosPpoError(f"the input {name} is missing: the observation has {given}")
        arrays[name] = checked(name, observation[name], spec.shape, spec.dtype, streams)
        streams = len(arrays[name])
    return arrays


def checked(
    name: str, value: Any, shape: tuple[int, ...], dtype: str, streams: int | None
) -> Array:
    """Return `value` as a `[streams, *shape]` array. Numbers are converted, but not for images."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise RosPpoError(f"the input {name} is not an array: {error}") from None
    if array.shape[1:] != shape or not len(array) or len(array) != (streams or len(array)):
        wanted = ", ".join(map(str, (streams or "batch", *shape)))
        raise RosPpoError(f"the input {name} has the shape {list(array.shape)}, not [{wanted}]")
    if array.dtype != dtype:
        if dtype == "uint8" or array.dtype.kind not in "biuf":
            raise RosPpoError(f"the input {name} is {array.dtype}, not {dtype}")
        array = array.astype(dtype)
    if dtype == "float32" and not np.isfinite(array).all():
        raise RosPpoError(f"the input {name} has NaN or infinity")
    return array
