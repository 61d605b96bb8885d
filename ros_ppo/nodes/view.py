"""`policy/view`: what the policy sees, with its command drawn on it."""

from __future__ import annotations

from typing import Any

import cv2
from sensor_msgs.msg import Image

from ros_ppo.nodes.sensor_messages import image_message
from ros_ppo.spec import Array, ObservationSpec

_WIDTH = 256
_ARROW = (255, 255, 0)


class PolicyView:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._publisher = node.create_publisher(Image, "policy/view", 1)
        self.watched = False

    def look(self) -> None:
        self.watched = self._publisher.get_subscription_count() > 0

    def show(self, image: Array, spec: ObservationSpec, command: Array) -> None:
        """The arrow's length is the forward speed, and it tilts in the direction of the turn."""
        height = round(_WIDTH * image.shape[0] / image.shape[1])
        frame = cv2.resize(spec.viewable(image), (_WIDTH, height), interpolation=cv2.INTER_NEAREST)
        action = self._node.settings.action
        forward, turn = (command[i] / max(-action.low[i], action.high[i]) for i in (0, -1))
        tail = (_WIDTH // 2, 2 * height // 3)
        tip = (round(tail[0] - turn * _WIDTH / 4), round(tail[1] - forward * height / 3))
        cv2.arrowedLine(frame, tail, tip, _ARROW, 3, tipLength=0.25)
        self._publisher.publish(image_message(frame, self._node.get_clock().now().to_msg()))
