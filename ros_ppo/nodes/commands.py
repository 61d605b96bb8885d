"""Commands as vectors, and as the messages that bases take."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Float64MultiArray

COMMAND_TYPES = {"twist": Twist, "twist_stamped": TwistStamped, "array": Float64MultiArray}
KINDS = {
    "geometry_msgs/msg/Twist": "twist",
    "geometry_msgs/msg/TwistStamped": "twist_stamped",
    "std_msgs/msg/Float64MultiArray": "array",
}


def to_message(kind: str, command: Iterable[float], stamp: Any = None, frame_id: str = "") -> Any:
    message = COMMAND_TYPES[kind]()
    _fill(message, command, stamp, frame_id)
    return message


def _fill(message: Any, command: Iterable[float], stamp: Any, frame_id: str) -> None:
    values = [float(value) for value in command]
    if isinstance(message, Float64MultiArray):
        message.data = values
        return
    if isinstance(message, TwistStamped):
        message.header.stamp, message.header.frame_id = stamp, frame_id
        message = message.twist
    message.linear.x, message.angular.z = values[0], values[-1]
    if len(values) == 3:
        message.linear.y = values[1]


class CommandOutput:
    """Publishes commands in the type that the base subscribes to."""

    def __init__(self, node: Any, topic: str) -> None:
        self.topic: str = node.resolve_topic_name(topic)
        self._node, self._action = node, node.settings.action
        self.kind: str = self._action.type
        self._publisher: Any = None

    def connect(self) -> str | None:
        """Return what is still missing, if anything."""
        if self.kind == "auto":
            listeners = self._node.get_subscriptions_info_by_topic(self.topic)
            kinds = [KINDS[each.topic_type] for each in listeners if each.topic_type in KINDS]
            if not kinds:
                return f"a subscriber to {self.topic} (is the base running? else set action.type)"
            self.kind = kinds[0]
        if self._publisher is None:
            self._publisher = self._node.create_publisher(COMMAND_TYPES[self.kind], self.topic, 10)
            self._message = COMMAND_TYPES[self.kind]()  # Building one costs more than filling it.
        if not self._publisher.get_subscription_count():
            return f"a {COMMAND_TYPES[self.kind].__name__} subscriber to {self.topic}"
        return None

    def send(self, command: Iterable[float]) -> None:
        if self._publisher is not None:
            stamp = self._node.get_clock().now().to_msg() if self.kind == "twist_stamped" else None
            _fill(self._message, command, stamp, self._action.frame_id)
            self._publisher.publish(self._message)

    def stop_for_good(self) -> None:
        """Send a zero, and see it delivered before the process goes."""
        if self._publisher is not None:
            self.send(np.zeros(len(self._action.low)))
            self._node.wait_for_delivery(self._publisher)
