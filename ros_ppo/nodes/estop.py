"""The `estop` topic, which is remembered across restarts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from std_msgs.msg import Bool

from ros_ppo.nodes.topics import best_effort_qos, latched_qos, under
from ros_ppo.safety.stops import RememberedStop

_DEPTH = 5


class Estop:
    """Receives `estop` from any publisher: latched or not, reliable or not."""

    def __init__(
        self, node: Any, namespace: str = "", on_press: Callable[[], None] = lambda: None
    ) -> None:
        self._node, self._topic = node, node.resolve_topic_name(under(namespace, "estop"))
        self._memory = RememberedStop(node.context.get_domain_id(), self._topic)
        self._has_best_effort, self._on_press = False, on_press
        self._subscribe(self._receive, _DEPTH)
        self._subscribe(self._receive_latched, latched_qos(_DEPTH))

    @property
    def pressed(self) -> bool:
        return self._memory.stopped

    def connect(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        offered = [each.qos_profile.reliability for each in publishers]
        if ReliabilityPolicy.BEST_EFFORT in offered and not self._has_best_effort:
            self._has_best_effort = True
            self._subscribe(self._receive, best_effort_qos())
        return True

    def _receive(self, message: Bool) -> None:
        if message.data:
            self._memory.stop()
            self._on_press()
        else:
            self._memory.release()

    def _receive_latched(self, message: Bool) -> None:
        """A latched message may be old, so it releases only a stop from the same publisher."""
        latching = [
            bytes(each.endpoint_gid).hex()
            for each in self._node.get_publishers_info_by_topic(self._topic)
            if each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        ]
        if message.data:
            self._memory.stop(latching[0] if len(latching) == 1 else "")
            self._on_press()
        elif latching == [self._memory.source]:
            self._memory.release()

    def _subscribe(self, callback: Callable[[Bool], None], qos: Any) -> None:
        subscription = self._node.create_subscription(Bool, self._topic, callback, qos)
        # Remove rclpy's warning about incompatible QoS: another subscription takes that publisher.
        while subscription.event_handlers:
            self._node.remove_waitable(subscription.event_handlers.pop())
