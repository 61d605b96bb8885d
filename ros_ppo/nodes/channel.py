"""The topics between collectors and the learner."""

from __future__ import annotations

import array
import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from std_msgs.msg import UInt8MultiArray

from ros_ppo.nodes.topics import latched_qos
from ros_ppo.wire.codec import decode, encode
from ros_ppo.wire.framing import MAX_PIECES, Receiver, RefusedError, Sender
from ros_ppo.wire.messages import Message

_log = logging.getLogger(__name__)
_DEPTHS = {"rollouts": 256, "weights": MAX_PIECES, "graph": MAX_PIECES, "status": 4}
_LATCHED = ("weights", "graph")
Handler = Callable[[str, str, Any], None]


def shared_topic(node: Any, name: str) -> str:
    return f"{node.settings.topic_prefix.rstrip('/')}/{name}"


class Outlet:
    """Sends messages on one of the shared topics.

    A latched outlet keeps exactly its last message for late subscribers. The queue depth must be
    the number of pieces in that message, so the publisher is created at the first send.
    """

    def __init__(self, node: Any, name: str, identity: str) -> None:
        self._advertise = partial(node.create_publisher, UInt8MultiArray, shared_topic(node, name))
        self.publisher: Any = None if name in _LATCHED else self._advertise(_DEPTHS[name])
        self.bytes_sent = 0
        self._sender = Sender(identity)

    def send(self, run: str, message: Message, *, compress: bool = False) -> None:
        kind, payload = encode(message, compress=compress)
        pieces = self._sender.pieces(kind, run, payload)
        if self.publisher is None:
            self.publisher = self._advertise(latched_qos(len(pieces)))
        for piece in pieces:
            self.publisher.publish(UInt8MultiArray(data=array.array("B", piece)))
            self.bytes_sent += len(piece)


def count_refusal(refused: Counter[str], topic: str, error: RefusedError) -> None:
    refused[error.reason] += 1
    if refused[error.reason] == 1:
        _log.warning("refused a message on %s (%s); later ones are only counted", topic, error)


class Inlet:
    """Calls `handler(run, sender, message)` for each whole message, and counts refused ones.

    The handler may raise `RefusedError` too.
    """

    def __init__(self, node: Any, name: str, handler: Handler, refused: Counter[str]) -> None:
        qos = latched_qos(_DEPTHS[name]) if name in _LATCHED else _DEPTHS[name]
        self._name, self._handler, self._refused = name, handler, refused
        self._receiver = Receiver()
        node.create_subscription(UInt8MultiArray, shared_topic(node, name), self._receive, qos)

    def _receive(self, piece: UInt8MultiArray) -> None:
        try:
            if envelope := self._receiver.receive(memoryview(piece.data)):
                self._handler(
                    envelope.run, envelope.sender, decode(envelope.kind, envelope.payload)
                )
        except RefusedError as error:
            count_refusal(self._refused, self._name, error)
