"""The topics between collectors and the learner."""

from __future__ import annotations

import array
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import UInt8MultiArray

from ros_ppo.wire.codec import decode, encode
from ros_ppo.wire.framing import MAX_PIECES, Receiver, RefusedError, Sender
from ros_ppo.wire.messages import Message, Status

_log = logging.getLogger(__name__)
_DEPTHS = {"rollouts": 256, "weights": MAX_PIECES, "graph": MAX_PIECES, "status": 4}
Handler = Callable[[str, str, Any], None]


def shared_topic(node: Any, name: str) -> str:
    return f"{node.settings.topic_prefix.rstrip('/')}/{name}"


class Outlet:
    """Sends messages on one of the shared topics."""

    def __init__(self, node: Any, name: str, identity: str) -> None:
        self._node, self._topic = node, shared_topic(node, name)
        self.publisher = self._first_publisher(name)
        self.bytes_sent = 0
        self._sender = Sender(identity)

    def send(self, run: str, message: Message, *, compress: bool = False) -> None:
        kind, payload = encode(message, compress=compress)
        self._publish(self._sender.pieces(kind, run, payload))

    def _first_publisher(self, name: str) -> Any:
        return self._node.create_publisher(UInt8MultiArray, self._topic, _DEPTHS[name])

    def _publish(self, pieces: list[bytes]) -> None:
        for piece in pieces:
            self.publisher.publish(UInt8MultiArray(data=array.array("B", piece)))
            self.bytes_sent += len(piece)


class LatchedOutlet(Outlet):
    """Keeps exactly its last message for late subscribers, so its depth is that one's pieces."""

    def _first_publisher(self, name: str) -> Any:
        return None

    def _publish(self, pieces: list[bytes]) -> None:
        if self.publisher is None:
            qos = QoSProfile(depth=len(pieces), durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self.publisher = self._node.create_publisher(UInt8MultiArray, self._topic, qos)
        super()._publish(pieces)


def count_refusal(refused: Counter[str], topic: str, error: RefusedError) -> None:
    refused[error.reason] += 1
    if refused[error.reason] == 1:
        _log.warning("refused a message on %s (%s); more are counted", topic, error)


class Inlet:
    """Hands `handler(run, sender, message)` each whole message, and counts those refused.

    The handler may raise `RefusedError` too.
    """

    def __init__(self, node: Any, name: str, handler: Handler, refused: Counter[str]) -> None:
        qos = QoSProfile(depth=_DEPTHS[name])
        if name in ("weights", "graph"):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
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


class RunFinished:
    """Calls back when a learner reports that its run is complete."""

    def __init__(self, node: Any, callback: Callable[[], None]) -> None:
        def on_status(_run: str, _sender: str, status: Message) -> None:
            if isinstance(status, Status) and status.finished:
                callback()

        Inlet(node, "status", on_status, Counter())
