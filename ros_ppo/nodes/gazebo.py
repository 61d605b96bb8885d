"""The `gazebo` node: a robot in Gazebo, on the public topics."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import LaserScan

from ros_ppo.deployment import gazebo_interpreter
from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.commands import to_message
from ros_ppo.nodes.runtime import run
from ros_ppo.nodes.simulator import SimulatorNode, to_stamp
from ros_ppo.sensors.scanner import Scanner
from ros_ppo.settings.ranges import RANGES
from ros_ppo.sim.gazebo.simulation import Gazebo
from ros_ppo.sim.readings import NANOSECONDS

_POLL_SECONDS = 0.002


class GazeboNode(SimulatorNode):
    def __init__(self) -> None:
        super().__init__("gazebo")
        settings = self.settings.gazebo
        self.check_speed("gazebo.speed", settings.speed)
        if self.settings.team.robots:
            raise RosPpoError("the gazebo node drives one robot: team.robots must be empty")
        self._base: Any = None
        if settings.ros_command_topic:
            self._base = self.create_publisher(TwistStamped, settings.ros_command_topic, 10)
            if self._base.topic_name == self.resolve_topic_name(self.settings.action.topic):
                raise RosPpoError("gazebo.ros_command_topic must differ from action.topic")
        self._gazebo = Gazebo(self.settings, self.seed, self._base and self._drive_over_ros)
        self._failure: RosPpoError | None = None
        self._stop_at, self._published_clock, self._offset = math.inf, 0, 0
        self._await_controller()
        self._gazebo.reset()
        self.open_topics(guidance=self._gazebo.guidance, reset_service=True)
        if self.settings.range_sensors and self._gazebo.guidance:
            self._merged = Scanner(RANGES, self.settings, None)
            self.create_subscription(LaserScan, RANGES, self._on_ranges, 1)
        partition = os.environ.get("GZ_PARTITION", "")
        self.get_logger().info(
            f"Gazebo {self._gazebo.release} is ready; `GZ_PARTITION={partition} gz sim -g` shows it"
        )

    def tick(self) -> float:
        if self._failure:
            raise self._failure
        self._gazebo.check_server()
        return super().tick()

    def reset(self) -> None:
        self._gazebo.want_scan(self.sensors[0].scan_wanted)
        try:
            reading = self._gazebo.reset()
        except RosPpoError as error:
            self._failure = error  # End the node only after the caller has its reply.
            raise
        if self.settings.lockstep:
            self.publish([reading], self._gazebo.time)

    def step(self) -> None:
        self._gazebo.want_scan(self.sensors[0].scan_wanted)
        reading = self._gazebo.step(self.commands[0].tolist())
        self.publish([reading], self._gazebo.time)

    def run_freely(self) -> float:
        gazebo = self._gazebo
        gazebo.want_scan(self.sensors[0].scan_wanted)
        reading = gazebo.poll()
        clock = self._update_clock()
        if self.commanded:
            self.commanded.clear()
            self._stop_at = clock + self.base_timeout
            gazebo.drive(self.commands[0].tolist())
        elif clock > self._stop_at:
            self._stop_at = math.inf
            gazebo.drive((0.0, 0.0))
        if reading:
            self._offset = 0 if self.use_sim_time else self.get_clock().now().nanoseconds - clock
            self.publish([reading], gazebo.time + self._offset)
        return _POLL_SECONDS

    def close(self) -> None:
        # A server that this node did not start keeps running, and its robot would keep moving.
        self._gazebo.drive((0.0, 0.0))
        self._gazebo.close()

    def _on_ranges(self, message: LaserScan) -> None:
        """Give the merged scan to the planner, so that the route avoids what the sensors show."""
        if scan := self._merged.read(message).scan:
            stamp = message.header.stamp
            self._gazebo.see(scan, stamp.sec * NANOSECONDS + stamp.nanosec - self._offset)

    def _update_clock(self) -> int:
        if (clock := self._gazebo.clock) > self._published_clock:
            self._published_clock = clock
            self.publish_clock(clock)
        return clock

    def _await_controller(self) -> None:
        deadline = time.monotonic() + self.settings.gazebo.timeout
        while self._base and not self._base.get_subscription_count():
            if time.monotonic() > deadline:
                raise RosPpoError(f"nothing subscribes to TwistStamped on {self._base.topic_name}")
            self._gazebo.step((0.0, 0.0))  # A controller starts only while time passes.

    def _drive_over_ros(self, command: Sequence[float]) -> None:
        # ros2_control runs on simulated time, and drops a command that looks old.
        stamp = to_stamp(self._update_clock())
        self._base.publish(
            to_message("twist_stamped", command, stamp, self.settings.action.frame_id)
        )


def main(argv: Sequence[str] | None = None) -> int:
    python, environment = gazebo_interpreter(os.environ)
    if python:
        arguments = sys.argv[1:] if argv is None else argv
        try:
            os.execvpe(python, [python, "-m", "ros_ppo", "gazebo", *arguments], environment)
        except OSError as error:
            sys.exit(f"error: cannot run ROS_PPO_GAZEBO_PYTHON, {python}: {error.strerror}")
    return run(GazeboNode, argv)
