"""Requests and replies between `Robot-v0` and its node, over a private socket."""

from __future__ import annotations

import json
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import safetensors.numpy

from ros_ppo.spec import Arrays

_FIELDS = "/fields"  # No observation can have this name.


def send(connection: Connection, fields: dict[str, Any], arrays: Arrays | None = None) -> None:
    tensors = {name: np.ascontiguousarray(array) for name, array in (arrays or {}).items()}
    tensors[_FIELDS] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    connection.send_bytes(safetensors.numpy.save(tensors))


def receive(connection: Connection) -> tuple[dict[str, Any], Arrays]:
    """Raises `EOFError` or `OSError` once the other end has gone."""
    tensors = safetensors.numpy.load(connection.recv_bytes())
    return json.loads(tensors.pop(_FIELDS).tobytes()), tensors
