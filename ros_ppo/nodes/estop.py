"""The `estop` topic, which is remembered across restarts."""

from __future__ import annotations

import math
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from std_msgs.msg import Bool

from ros_ppo.nodes.topics import best_effort_qos, under
from ros_ppo.safety.memory import RememberedStop

_DEPTH = 5
_TELLS_STAMPS = hasattr(Subscription, "CallbackType")  # Humble's callbacks get no message info.


class Estop:
    """Hears `estop` from any publisher: latched or not, reliable or not."""

    def __init__(self, node: Any, namespace: str = "") -> None:
        self._node, self._topic = node, node.resolve_topic_name(under(namespace, "estop"))
        self._memory = RememberedStop(node.context.get_domain_id(), self._topic)
        self._hears_best_effort = False
        self._subscribe(_DEPTH)
        latched = QoSProfile(depth=_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._subscribe(latched, replays=True)

    @property
    def pressed(self) -> bool:
        return self._memory.stopped

    def connect(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        offered = [each.qos_profile.reliability for each in publishers]
        if ReliabilityPolicy.BEST_EFFORT in offered and not self._hears_best_effort:
            self._hears_best_effort = True
            self._subscribe(best_effort_qos())
        return True

    def _subscribe(self, qos: Any, *, replays: bool = False) -> None:
        pressed_here = False

        def hear(message: Bool, info: Any) -> None:
            nonlocal pressed_here
            stamp = info["source_timestamp"] * 1e-9 if info else 0.0
            if message.data:
                pressed_here = True
                self._memory.stop(stamp or math.inf)
            elif not replays or (pressed_here and not stamp):
                self._memory.release()
            else:
                self._memory.release_if_after(stamp)

        callback = hear if _TELLS_STAMPS else lambda message: hear(message, None)
        subscription = self._node.create_subscription(Bool, self._topic, callback, qos)
        # Each would log that a publisher is not heard, when another subscription hears it.
        while subscription.event_handlers:
            self._node.remove_waitable(subscription.event_handlers.pop())
