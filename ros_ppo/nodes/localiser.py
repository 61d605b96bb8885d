"""Simulates AMCL for the arena node: it publishes a correction of drifting odometry on TF."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.nodes.sensor_messages import link_message
from ros_ppo.nodes.simulator import SimulatorNode, to_stamp
from ros_ppo.nodes.topics import message_class, under
from ros_ppo.sensors.frames import matrix_at, planar
from ros_ppo.sim.readings import NANOSECONDS
from ros_ppo.spec import Array

TRUE_FRAME = "true_base_link"
_MOVED = 0.25  # Metres, or radians, between corrections.
_VALID_FOR = NANOSECONDS // 2  # AMCL also stamps its transform in the future.


class SimulatedLocaliser:
    """Each correction is off by up to `arena.localization_error`, in metres and radians."""

    def __init__(self, node: SimulatorNode) -> None:
        self._settings, self._rng = node.settings, np.random.default_rng(node.seed)
        self._kind = message_class("tf2_msgs/msg/TFMessage")
        self._tf = node.create_publisher(self._kind, under("", node.settings.goal.tf_topic), 100)
        self._corrected_at: Array = np.full(3, math.inf)

    def publish(self, pose: Array, odometry: Array, stamp: int) -> None:
        if np.abs(pose - self._corrected_at).max() > _MOVED:
            estimate = pose + self._rng.uniform(-1, 1, 3) * self._settings.arena.localization_error
            inverse = np.linalg.inv(matrix_at(tuple(odometry)))
            self._correction = planar(matrix_at(tuple(estimate)) @ inverse)
            self._corrected_at = pose.copy()
        frame = self._settings.goal.frame
        links = [
            link_message(frame, "odom", self._correction, to_stamp(stamp + _VALID_FOR)),
            link_message("odom", "base_link", tuple(odometry.tolist()), to_stamp(stamp)),
            link_message(frame, TRUE_FRAME, tuple(pose.tolist()), to_stamp(stamp)),
        ]
        self._tf.publish(self._kind(transforms=links))
