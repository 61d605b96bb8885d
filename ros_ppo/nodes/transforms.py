"""`/tf` and `/tf_static`, kept by `tf2_ros` where it is installed."""

from __future__ import annotations

from typing import Any

from rclpy.time import Time

from ros_ppo.navigation.frames import TransformTree, matrix_of
from ros_ppo.nodes.topics import best_effort_qos, latched_qos, under
from ros_ppo.spec import Array

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None
try:
    import tf2_ros
except ImportError:
    tf2_ros = None

_DEPTH = 100


class _Tf2Tree:
    def __init__(self) -> None:
        self._buffer = tf2_ros.Buffer()

    def add(self, message: Any, *, static: bool) -> None:
        add = self._buffer.set_transform_static if static else self._buffer.set_transform
        add(message, "ros_ppo")

    def latest(self, target: str, source: str) -> tuple[Array, float | None]:
        try:
            found = self._buffer.lookup_transform_core(target, source, Time())
        except tf2_ros.TransformException as error:
            raise LookupError(f"tf2 says {type(error).__name__}") from None
        stamp = Time.from_msg(found.header.stamp).nanoseconds / 1e9
        return matrix_of(found.transform), stamp or None


class TransformListener:
    """Subscribes when first asked: a robot that needs no TF does not pay for reading it."""

    def __init__(self, node: Any, topic: str) -> None:
        self._node, self._topic = node, under("", topic)
        self._subscriptions: list[Any] = []

    def latest(self, target: str, source: str) -> tuple[Array, float | None]:
        if TFMessage is None:
            raise LookupError("tf2_msgs is not installed: source ROS, or run `make tf-env`")
        if not self._subscriptions:
            self._subscribe()
        return self._tree.latest(target, source)

    def forget(self) -> None:
        """Start afresh, as when the clock has jumped back. Static transforms are sent again."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())

    def _subscribe(self) -> None:
        self._tree = tree = _Tf2Tree() if tf2_ros else TransformTree()
        for static in (False, True):

            def receive(message: Any, static: bool = static) -> None:
                for transform in message.transforms:
                    tree.add(transform, static=static)

            topic = f"{self._topic}_static" if static else self._topic
            qos = latched_qos(_DEPTH) if static else best_effort_qos(_DEPTH)
            self._subscriptions.append(
                self._node.create_subscription(TFMessage, topic, receive, qos)
            )
