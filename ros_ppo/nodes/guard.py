"""The guard: stands between any policy and the base."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from std_msgs.msg import Empty

from ros_ppo.nodes import applied
from ros_ppo.nodes.commands import COMMAND_TYPES, CommandOutput
from ros_ppo.nodes.runtime import BaseNode, ClockWatch, Every, run
from ros_ppo.nodes.topics import Estop, Follower, best_effort_qos, under
from ros_ppo.safety.guard import Guard
from ros_ppo.safety.reasons import AS_ASKED, HOLDS, LIMITED
from ros_ppo.sensors.fields import command_of, pose_of, scan_of
from ros_ppo.settings.sensors import Source


class GuardNode(BaseNode):
    """Passes each command on at once, sends a stop at once, and repeats itself in between."""

    def __init__(self) -> None:
        super().__init__("guard")
        rules, size = self.settings.guard, len(self.settings.action.low)
        self._guard = guard = Guard(self.settings)
        self._output = CommandOutput(self, under("", self.settings.action.topic))
        self._applied = self.create_publisher(applied.TYPE, applied.TOPIC, 10)
        self._listening = self._fresh_input = False
        self._missing: str | None = None
        self._reason, self._sent, self._sent_wall = "", 0.0, 0.0
        self._look, self._second, self._clock_watch = Every(0.1), Every(1.0), ClockWatch()

        def on_teleop(message: Any) -> None:
            guard.on_teleop(command_of(message, size), self.now())
            self._fresh_input = True

        self._inputs: list[Estop | Follower] = [
            Estop(self, lambda stop: setattr(guard, "estop", stop))
        ]
        self._follow(rules.teleop, "geometry_msgs/msg/Twist", on_teleop)
        if rules.stop_distance:
            self._follow(
                rules.scan,
                "sensor_msgs/msg/LaserScan",
                lambda m: guard.on_scan(*scan_of(m), self.now()),
            )
        if rules.geofence:
            self._follow(
                rules.pose, "nav_msgs/msg/Odometry", lambda m: guard.on_pose(pose_of(m), self.now())
            )
        if rules.min_battery:
            self._follow(
                rules.battery,
                "sensor_msgs/msg/BatteryState",
                lambda m: guard.on_battery(m.percentage, self.now()),
            )
        # Best effort, since a heartbeat that was resent late would prove nothing.
        self.create_subscription(
            Empty, "heartbeat", lambda _: guard.on_heartbeat(self.now()), best_effort_qos()
        )
        self.offer("~/arm", lambda: self._arm(True))
        self.offer("~/disarm", lambda: self._arm(False))
        self.exit_with_run()

    def tick(self) -> float:
        if self._look.due():
            self._connect()
        now, period = self.now(), self.settings.period
        frozen = self._clock_watch.frozen(now)
        if frozen:
            self._guard.forget()
        decision = self._guard.decide(now)
        passing = {decision.reason, self._reason} <= {AS_ASKED, LIMITED}
        changed = decision.reason != self._reason and not passing
        # While the acceleration limit bites, each new period allows a little more.
        repeat = decision.reason != AS_ASKED and not 0 <= now - self._sent < period
        if (
            self._fresh_input
            or changed
            or repeat
            or (frozen and time.monotonic() - self._sent_wall > period)
        ):
            self._output.send(decision.command)
            self._applied.publish(applied.to_message(decision))
            self._guard.sent(decision.command, now)
            self._reason, self._sent, self._sent_wall = decision.reason, now, time.monotonic()
            self._fresh_input = False
        if self._second.due():
            self.report(self._missing or HOLDS.get(self._reason), {"reason": self._reason})
        return min(self._guard.seconds_to_timeout(now) + 1e-4, period / 2)

    def close(self) -> None:
        self._output.stop_for_good()

    def _follow(self, source: Source, usual_type: str, callback: Callable[[Any], None]) -> None:
        if source.topic:
            self._inputs.append(Follower(self, source, usual_type, callback))

    def _connect(self) -> None:
        for each in self._inputs:
            each.connect()
        self._missing = self._output.connect()
        if self._output.kind != "auto" and not self._listening:
            # The policy detects this type in turn, as it would the base's.
            topic, kind = f"{self.settings.action.topic}_raw", COMMAND_TYPES[self._output.kind]
            self.create_subscription(kind, topic, self._on_command, best_effort_qos(depth=1))
            self._listening = True

    def _on_command(self, message: Any) -> None:
        self._guard.on_command(command_of(message, len(self.settings.action.low)), self.now())
        self._fresh_input = True

    def _arm(self, armed: bool) -> str:
        self._guard.armed = armed
        return "armed" if armed else "disarmed"


def main(argv: Sequence[str] | None = None) -> int:
    return run(GuardNode, argv)
