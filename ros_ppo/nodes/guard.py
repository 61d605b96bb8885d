"""The guard: stands between any policy and the base."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from std_msgs.msg import Empty

from ros_ppo.deployment import BEHAVIOR_TOPIC
from ros_ppo.errors import RosPpoError
from ros_ppo.nodes import applied
from ros_ppo.nodes.claim import TopicClaim
from ros_ppo.nodes.commands import CommandOutput, from_message
from ros_ppo.nodes.estop import Estop
from ros_ppo.nodes.guard_inputs import GuardInputs
from ros_ppo.nodes.runtime import BaseNode, ClockWatch, Every, run
from ros_ppo.nodes.stalls import StallWatch
from ros_ppo.nodes.topics import Subscriber, best_effort_qos, under
from ros_ppo.safety.guard import Guard
from ros_ppo.safety.motion import Positions
from ros_ppo.safety.reasons import AS_ASKED, LIMITED, Applied, awaited_by
from ros_ppo.safety.stops import RememberedStop
from ros_ppo.settings.sensors import Source
from ros_ppo.spec import Array

_SLOWER = 0.97
_TWIST = "geometry_msgs/msg/Twist"


class GuardNode(BaseNode):
    """Passes each command on at once, sends a stop at once, and repeats itself in between.

    One guard commands a base. A second stands by if its limits are the same, or else is refused.
    """

    def __init__(self) -> None:
        super().__init__("guard")
        settings, rules = self.settings, self.settings.guard
        self._guard = guard = Guard(settings)
        self._output = CommandOutput(self, settings, under("", settings.action.topic))
        self._applied = self.create_publisher(applied.TYPE, applied.TOPIC, 10)
        limits = settings.model_dump_json(include={"robot", "guard", "action", "control"})
        self._terms = str(zlib.crc32(limits.encode()))
        self._claim = TopicClaim(self, self._output.topic, self._terms, patient=False)
        self._listening = self._fresh_input = False
        at_rest = np.zeros(len(settings.action.low))
        self._last, self._sent, self._sent_wall = Applied(at_rest, ""), 0.0, 0.0
        self._look, self._second, self._clock_watch = Every(0.1), Every(1.0), ClockWatch()
        self._stall_watch = StallWatch(rules.command_timeout)

        self._estop, self._sensors = Estop(self), GuardInputs(self, guard)
        self._inputs: list[Estop | Subscriber] = [self._estop, *self._sensors.subscribers]
        if rules.teleop.topic:
            self._inputs.append(Subscriber(self, rules.teleop, _TWIST, self._on_teleop))
        self._behaviors: Subscriber | None = None
        if settings.goal.source == "nav2":
            behaviors = Source(topic=BEHAVIOR_TOPIC)
            self._behaviors = Subscriber(self, behaviors, _TWIST, self._on_behavior, depth=1)
        # Best effort, since a heartbeat that was resent late would prove nothing.
        self.create_subscription(
            Empty, "heartbeat", lambda _: guard.on_heartbeat(self.now()), best_effort_qos()
        )
        disarm = self.resolve_service_name("~/disarm")
        self._disarmed = RememberedStop(self.context.get_domain_id(), disarm)
        guard.armed &= not self._disarmed.stopped
        self.offer("~/arm", self._arm)
        self.offer("~/disarm", self._disarm)
        self.exit_with_run()

    def tick(self) -> float:
        now, period, guard = self.now(), self.settings.period, self._guard
        frozen = self._clock_watch.frozen(now)
        if frozen or now < self._sent:
            guard.forget()
            self._sensors.forget()
        if self._stall_watch.catching_up():
            guard.drop_queued()
        standing_by = self._stand_by()
        if self._look.due():
            self._connect(standing_by=bool(standing_by))
        if self._second.due():
            if self._behaviors:  # Not more often, since the topic has many publishers to look at.
                self._behaviors.connect()
            waiting_for = standing_by or awaited_by(self._last.reason, self._last.cause)
            self.report(waiting_for, {"reason": self._last.reason})
        if not self._claim.held:
            return period / 2
        guard.estop = self._estop.pressed
        decision, reason = guard.decide(now), self._last.reason
        changed = decision.reason != reason and not {decision.reason, reason} <= {AS_ASKED, LIMITED}
        # While the acceleration limit applies, each new period allows a little more.
        repeat = decision.reason != AS_ASKED and not 0 <= now - self._sent < period
        if (
            self._fresh_input
            or changed
            or repeat
            or self._brakes(decision)
            or (frozen and time.monotonic() - self._sent_wall > period)
        ):
            self._send(decision, now)
        return min(guard.seconds_to_timeout(now) + 1e-4, period / 2)

    def close(self) -> None:
        if not self._claim.rival:
            self._send(self._guard.last_stop(self.now()), self.now())
            self._output.wait_for_delivery()

    def _brakes(self, decision: Applied) -> bool:
        """Return whether the base must slow down now, and not at its next command."""
        if not (self.settings.guard.stop_gap or self.settings.guard.geofence):
            return False
        slower = np.abs(decision.command) < _SLOWER * np.abs(self._last.command)
        return decision.reason != AS_ASKED and bool(slower.any())

    def _send(self, decision: Applied, now: float) -> None:
        if decision.command.size:
            self._output.send(decision.command)
        self._applied.publish(applied.to_message(decision))
        self._guard.sent(decision, now)
        self._last, self._sent, self._sent_wall = decision, now, time.monotonic()
        self._fresh_input = False

    def _stand_by(self) -> str | None:
        self._claim.renew()
        if not (rival := self._claim.rival):
            return None
        same = rival.terms == self._terms
        if rival.settled and not same:
            raise RosPpoError(
                f"{rival.name} already guards {self._output.topic}, with other robot, guard, "
                "action or control parameters: stop it first"
            )
        limits = "the same" if same else "other"
        return f"{rival.name}, which guards {self._output.topic} by {limits} limits, to end"

    def _connect(self, *, standing_by: bool) -> None:
        for each in self._inputs:
            each.connect()
        if standing_by:
            self._output.disconnect()
            return
        self._guard.missing_base = self._output.connect()
        if self._output.kind != "auto" and not self._listening:
            # The policy detects this type in turn, as it would the base's.
            topic, kind = f"{self.settings.action.topic}_raw", self._output.message_type
            self.create_subscription(kind, topic, self._on_command, best_effort_qos(depth=1))
            self._listening = True

    def _on_command(self, message: Any) -> None:
        self._guard.on_command(from_message(message, self.settings), self.now())
        self._fresh_input = True

    def _on_behavior(self, message: Any) -> None:
        """No operator watches Nav2's behaviours, so they get the policy's limits."""
        self._guard.on_command(self._foreign_command(message), self.now())
        self._fresh_input = True

    def _on_teleop(self, message: Any) -> None:
        self._guard.on_teleop(self._foreign_command(message), self.now())
        self._fresh_input = True

    def _foreign_command(self, message: Any) -> Array:
        """Return the command in a message of any type, or NaN if it has none for this robot."""
        is_twist = hasattr(getattr(message, "twist", message), "angular")
        try:
            command = from_message(message, self.settings)
        except (AttributeError, TypeError, ValueError, RosPpoError):
            command = np.array([math.nan])
        if is_twist and isinstance(self._guard.motion, Positions):  # A twist has no positions.
            command = np.array([math.nan])
        return command

    def _arm(self) -> str:
        self._disarmed.release()
        self._guard.armed = True
        return "armed"

    def _disarm(self) -> str:
        self._guard.armed = False
        self._disarmed.stop()
        return "disarmed"


def main(argv: Sequence[str] | None = None) -> int:
    return run(GuardNode, argv)
