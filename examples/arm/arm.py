"""Runs a `ros-ppo` command beside a simulated two-joint arm, out of any real robot's reach.

python examples/arm/arm.py [--lockstep] train --params-file examples/arm/arm.yaml
"""

import argparse
import os
import signal
import subprocess
import sys

import numpy as np
import rclpy
from geometry_msgs.msg import Vector3
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from ros_ppo.isolation import how_to_join, simulation_environment

JOINTS = ["shoulder", "elbow"]
LINKS = np.array([0.3, 0.25])  # Metres.
LOW, HIGH = np.array([-1.5, 0.3]), np.array([1.5, 2.6])  # Radians.
TOP_SPEED = 2.0
TICK = 0.02


def tip_at(angles):
    headings = np.cumsum(angles)
    return np.array([LINKS @ np.cos(headings), LINKS @ np.sin(headings)])


class Arm:
    """A planar arm on a trajectory controller. `reset` draws a new target, and moves nothing.

    In lock-step it answers each command, and each reset, with one message on each topic.
    """

    def __init__(self, node, lockstep=False, seed=None):
        self._node, self._lockstep, self._rng = node, lockstep, np.random.default_rng(seed)
        self.angles = (LOW + HIGH) / 2
        self._setpoint, self._speeds = self.angles, np.zeros(2)
        self._target = tip_at(self._rng.uniform(LOW, HIGH))
        self._states = node.create_publisher(JointState, "joint_states", 10)
        self._offset = node.create_publisher(Vector3, "target_offset", 10)
        self._distance = node.create_publisher(Float32, "target_distance", 10)
        topic = "arm_controller/joint_trajectory"
        node.create_subscription(JointTrajectory, topic, self._follow, 10)
        node.create_service(Trigger, "reset", self._reset)
        if not lockstep:
            node.create_timer(TICK, lambda: self._advance(TICK))

    def _follow(self, trajectory):
        point = trajectory.points[-1]
        seconds = max(point.time_from_start.sec + point.time_from_start.nanosec * 1e-9, TICK)
        wanted = [point.positions[trajectory.joint_names.index(name)] for name in JOINTS]
        self._setpoint = np.clip(wanted, LOW, HIGH)
        self._speeds = np.minimum(abs(self._setpoint - self.angles) / seconds, TOP_SPEED)
        if self._lockstep:
            self._advance(seconds)

    def _reset(self, _, response):
        self._target, response.success = tip_at(self._rng.uniform(LOW, HIGH)), True
        if self._lockstep:
            self._advance(0.0)
        return response

    def _advance(self, seconds):
        reach = self._speeds * seconds
        self.angles = self.angles + np.clip(self._setpoint - self.angles, -reach, reach)
        state = JointState(name=JOINTS, position=self.angles.tolist())
        state.header.stamp = self._node.get_clock().now().to_msg()
        x, y = (self._target - tip_at(self.angles)).tolist()
        self._states.publish(state)
        self._offset.publish(Vector3(x=x, y=y))
        self._distance.publish(Float32(data=float(np.hypot(x, y))))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lockstep", action="store_true", help="step once for each command")
    parser.add_argument("--seed", type=int, help="of the targets; by default new ones each time")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the arguments of ros-ppo")
    args = parser.parse_args()
    environment = simulation_environment()
    os.environ.clear()
    os.environ.update(environment)
    print(how_to_join(environment), flush=True)

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("arm"), rclpy.executors.SingleThreadedExecutor()
    Arm(node, args.lockstep, args.seed)
    executor.add_node(node)
    mode = "lockstep" if args.lockstep else "realtime"
    command = [sys.executable, "-m", "ros_ppo", *args.command, "-p", f"control.mode:={mode}"]
    with subprocess.Popen(command) as job:
        for number in (signal.SIGINT, signal.SIGTERM):  # The arm stays until its job has ended.
            signal.signal(number, lambda number, _: job.send_signal(number))
        while job.poll() is None:
            executor.spin_once(timeout_sec=0.1)
    rclpy.shutdown()
    return job.returncode


if __name__ == "__main__":
    sys.exit(main())
