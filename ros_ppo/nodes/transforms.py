"""Listens to TF. It needs only `tf2_msgs`."""

from __future__ import annotations

import contextlib
import logging
import time
from typing import Any

from ros_ppo.nodes.topics import best_effort_qos, latched_qos, under
from ros_ppo.sensors.frames import LostError, TransformTree, static_topics
from ros_ppo.spec import Array

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None

_log = logging.getLogger(__name__)
_DEPTH = 100
# How long to wait for a sensor's transform. The longer time applies if TF has a static publisher.
_DISCOVERY_SECONDS, _DELIVERY_SECONDS = 1.0, 5.0
_MISSING = "tf2_msgs is not installed: source ROS, or run `make tf-env`"


class TransformListener:
    """Subscribes to dynamic transforms only when one is needed, since their rate is high."""

    def __init__(self, node: Any, namespace: str = "") -> None:
        self._node, self._settings = node, node.settings
        self._moving_topic = under(namespace, self._settings.goal.tf_topic)
        names = static_topics(self._settings)
        self._static_topics = {node.resolve_topic_name(under(namespace, each)) for each in names}
        self._subscriptions: dict[str, Any] = {}
        self._first_missed: dict[str, float] = {}
        self.forget()

    def latest(self, target: str, source: str) -> tuple[Array, float | None]:
        if TFMessage is None:
            raise LookupError(_MISSING)
        try:
            return self._tree.latest(target, source)
        except LookupError:
            self._subscribe(self._moving_topic, static=False)
            raise

    def on_base(self, base: str, frame: str) -> Array | None:
        with contextlib.suppress(LookupError):
            return self.latest(base, frame)[0]
        announced = any(map(self._node.count_publishers, self._static_topics))
        if TFMessage is None and announced and frame not in self._first_missed:
            _log.warning("the mounting of %s is taken from the parameters: %s", frame, _MISSING)
        waited = time.monotonic() - self._first_missed.setdefault(frame, time.monotonic())
        found = self._tree.on_base(base, frame)
        timeout = _DELIVERY_SECONDS if announced and found is None else _DISCOVERY_SECONDS
        # In lock-step no further scan comes while the robot waits.
        if TFMessage and waited < timeout and not self._settings.lockstep:
            raise LostError(f"TF has not yet said where {frame} is on the base")
        return found

    def forget(self) -> None:
        """Start again, as when the clock has jumped back. Static transforms are then sent again."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])
        self._tree = TransformTree()
        self._first_missed.clear()
        for topic in self._static_topics if TFMessage else ():
            self._subscribe(topic, static=True)

    def _subscribe(self, topic: str, *, static: bool) -> None:
        if topic not in self._subscriptions:
            qos = latched_qos(_DEPTH) if static else best_effort_qos(_DEPTH)
            self._subscriptions[topic] = self._node.create_subscription(
                TFMessage, topic, lambda message: self._tree.add_all(message, static=static), qos
            )
