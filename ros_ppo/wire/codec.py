"""A message as one safetensors payload."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import zstandard

from ros_ppo.buffers import Rollout
from ros_ppo.buffers.rollout import column_layout
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec, under
from ros_ppo.wire.framing import MAX_PIECES, PIECE_BYTES, RefusedError
from ros_ppo.wire.messages import Graph, Hello, Message, Segment, Status, Weights

_KINDS: tuple[type[Message], ...] = (Hello, Segment, Weights, Status, Graph)
_COMPRESSED = 0x80
_GROUPS = ("observations", "columns", "final_observations")


def encode(message: Message, *, compress: bool = False) -> tuple[int, bytes]:
    """Return the message's kind and payload."""
    tensors = {"fields": np.frombuffer(message.model_dump_json().encode(), np.uint8)}
    if isinstance(message, Segment):
        rollout = message.rollout
        tensors |= {"lengths": rollout.lengths, "final_index": rollout.final_index}
        for group in _GROUPS:
            tensors |= {f"{group}/{key}": array for key, array in getattr(rollout, group).items()}
    elif isinstance(message, Weights):
        tensors["graph"] = np.frombuffer(b"" if message.graph_id else message.graph, np.uint8)
        tensors |= {f"tensors/{key}": array for key, array in message.tensors.items()}
    elif isinstance(message, Graph):
        tensors["graph"] = np.frombuffer(message.graph, np.uint8)
    kind = _KINDS.index(type(message))
    # safetensors ignores strides, so a view must be made contiguous.
    payload = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})
    return (kind | _COMPRESSED, zstandard.compress(payload, 1)) if compress else (kind, payload)


def decode(kind: int, payload: bytes) -> Message:
    """Return the message, or raise `RefusedError`."""
    try:
        if kind & _COMPRESSED:
            if not 0 <= zstandard.frame_content_size(payload) <= MAX_PIECES * PIECE_BYTES:
                raise RefusedError("oversized")
            payload = zstandard.decompress(payload)
        message_type = _KINDS[kind & ~_COMPRESSED]
        tensors = safetensors.numpy.load(payload)
        if not all(np.isfinite(a).all() for a in tensors.values() if a.dtype.kind == "f"):
            raise RefusedError("non_finite")
        fields: dict[str, Any] = dict(json.loads(tensors["fields"].tobytes()))
        if message_type is Segment:
            groups = {group: under(f"{group}/", tensors) for group in _GROUPS}
            fields["rollout"] = Rollout(
                lengths=tensors["lengths"], final_index=tensors["final_index"], **groups
            )
        elif message_type in (Weights, Graph):
            fields |= {"graph": tensors["graph"].tobytes(), "tensors": under("tensors/", tensors)}
        return message_type.model_validate(fields)
    except (
        ValueError,
        TypeError,
        LookupError,
        safetensors.SafetensorError,
        zstandard.ZstdError,
    ) as error:
        raise RefusedError("damaged", type(error).__name__) from None


def check_segment(segment: Segment, spec: Spec, memory_size: int) -> None:
    """Refuse a segment that is not one team's steps under this spec."""
    rollout, lead = segment.rollout, (segment.steps, spec.agents)
    ends = rollout.final_index.shape[:1]
    observed = {key: (each.shape, each.dtype) for key, each in spec.observations.items()}

    def fits(arrays: Arrays, layout: dict[str, Any], lead: tuple[int, ...]) -> bool:
        found = {key: (array.shape, array.dtype) for key, array in arrays.items()}
        return found == {key: (lead + shape, dtype) for key, (shape, dtype) in layout.items()}

    def within(array: Array, low: Any, high: Any) -> bool:
        return bool(((array >= low) & (array <= high)).all())

    bounds = (0, np.array(spec.action.choices) - 1) if spec.action.discrete else (-1, 1)
    if not (
        fits(rollout.observations, observed, lead)
        and fits(rollout.final_observations, observed, ends)
        and fits(rollout.columns, column_layout(spec, memory_size, len(REWARD_TERMS)), lead)
        and rollout.lengths.dtype == rollout.final_index.dtype == "int64"
        and rollout.lengths.tolist() == [segment.steps] * spec.agents
        and rollout.final_index.shape == (*ends, 2)
        and within(rollout.final_index, 0, np.array(lead) - 1)
        and within(rollout.columns["action"], *bounds)
    ):
        raise RefusedError("damaged", "the segment does not fit the spec")
    needs_final = rollout.ends
    needs_final[-1] = True
    needs_final[tuple(rollout.final_index.T)] = False
    if needs_final.any():
        raise RefusedError("damaged", "the segment lacks a final observation")
