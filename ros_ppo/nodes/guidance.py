"""Publishes what a robot steers by: the goal's distance, the bearings, and any poses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from std_msgs.msg import Float32, Float32MultiArray

from ros_ppo.nodes.topics import under
from ros_ppo.settings.navigation import POSES


class GuidanceOutput:
    def __init__(self, node: Any, topics: Iterable[str], prefix: str = "") -> None:
        # Building an rclpy message costs more than sending it.
        self._messages = {k: Float32MultiArray() if k == POSES else Float32() for k in topics}
        self._publishers = {
            topic: node.create_publisher(type(message), under(prefix, topic), 10)
            for topic, message in self._messages.items()
        }

    def publish(self, values: Mapping[str, Any]) -> None:
        for topic, value in values.items():
            self._messages[topic].data = np.asarray(value, float).tolist()
            self._publishers[topic].publish(self._messages[topic])
