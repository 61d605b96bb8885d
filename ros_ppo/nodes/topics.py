"""Subscriptions that take their type and QoS from the publisher."""

from __future__ import annotations

import importlib
import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.sensors import Source

_DEPTH = 5
_RECENT_SECONDS, _FLOWING_SECONDS = 1.0, 0.25


def message_class(name: str) -> Any:
    package, *_, kind = name.split("/") if "/" in name else (name, name)
    try:
        return getattr(importlib.import_module(f"{package}.msg"), kind)
    except (ImportError, AttributeError):
        raise RosPpoError(
            f"cannot load the message type {name}: check it, and install and source {package}"
        ) from None


def under(namespace: str, name: str) -> str:
    """Return a robot's topic or service name, relative to the node."""
    try:
        validate_topic_name(name)
    except InvalidTopicNameException as error:
        raise RosPpoError(
            f"{name!r} is not a valid ROS name: {str(error).splitlines()[0]}"
        ) from None
    return name if name.startswith("/") or not namespace else f"{namespace.rstrip('/')}/{name}"


class Subscriber:
    """Subscribes once a publisher appears, and again if it comes back with another QoS.

    A reliable subscriber receives nothing from a best-effort camera, and a best-effort one loses
    large frames that a reliable camera would resend. So no fixed QoS works for all.
    """

    def __init__(
        self,
        node: Any,
        source: Source,
        usual_type: str,
        callback: Callable[[Any], None],
        namespace: str = "",
        *,
        depth: int = _DEPTH,
        lasting: bool = False,
    ) -> None:
        """`lasting` is for data that stays valid: a latched message is then accepted too."""
        self._depth, self._lasting = depth, lasting
        self.topic: str = node.resolve_topic_name(under(namespace, source.topic))
        self._node, self._source, self._callback = node, source, callback
        compressed = self.topic.endswith(("/compressed", "/compressedDepth"))
        self._usual_type = "sensor_msgs/msg/CompressedImage" if compressed else usual_type
        self._subscription: Any = None
        self._received, self._publishers = -math.inf, list[Any]()
        self._choice: tuple[str, bool] | None = None

    @property
    def message_type(self) -> str:
        return self._choice[0] if self._choice else ""

    def connect(self) -> bool:
        """Subscribe if possible, and return whether the topic has a compatible publisher.

        A recent message also counts, since a discovery server hides the graph.
        """
        source, count = self._source, self._node.count_publishers(self.topic)
        # The details cost far more than the count, and need no look while messages flow.
        if count != len(self._publishers) or time.monotonic() - self._received > _FLOWING_SECONDS:
            self._publishers = self._node.get_publishers_info_by_topic(self.topic) if count else []
        publishers = self._publishers
        if not publishers and source.qos == "auto":
            return False
        offered = [each.qos_profile.reliability for each in publishers]
        best_effort = ReliabilityPolicy.BEST_EFFORT in offered
        if source.qos != "auto":
            best_effort = source.qos == "best_effort"
        known = self._choice[0] if self._choice else self._usual_type
        kind = source.message_type or (publishers[0].topic_type if publishers else known)
        if (kind, best_effort) != self._choice:
            if self._subscription:
                self._node.destroy_subscription(self._subscription)
            qos = best_effort_qos(self._depth) if best_effort else self._depth
            kept = {each.qos_profile.durability for each in publishers}
            if self._lasting and not best_effort and kept == {DurabilityPolicy.TRANSIENT_LOCAL}:
                qos = latched_qos()
            self._subscription = self._node.create_subscription(
                message_class(kind), self.topic, self._receive, qos
            )
            self._choice = (kind, best_effort)
        return time.monotonic() - self._received < _RECENT_SECONDS or any(
            each.topic_type.replace("/msg/", "/") == kind.replace("/msg/", "/")
            and (best_effort or each.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT)
            for each in publishers
        )

    def _receive(self, message: Any) -> None:
        self._received = time.monotonic()
        self._callback(message)


def best_effort_qos(depth: int = _DEPTH) -> QoSProfile:
    """Return a QoS that is compatible with publishers of either reliability."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched_qos(depth: int = 1) -> QoSProfile:
    """Return a QoS whose last messages also reach late subscribers."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
