"""The connection from a collector or a policy to one robot's base, through any guard."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes import applied
from ros_ppo.nodes.claim import TopicClaim
from ros_ppo.nodes.commands import CommandOutput
from ros_ppo.nodes.runtime import Every
from ros_ppo.nodes.topics import Subscriber, under
from ros_ppo.safety.motion import NO_COMMAND, Positions, motion_for
from ros_ppo.safety.reasons import Applied
from ros_ppo.sensors.joints import JOINT_STATE
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_MARGIN_SECONDS = 0.25
_STOP_SECONDS = 1.0


class BaseConnection:
    """Only one node drives a robot at a time. Call `check` often, and `connect` regularly."""

    def __init__(
        self,
        node: Any,
        settings: Settings,
        namespace: str,
        clock: Callable[[], float],
        on_guard: Callable[[Applied], None],
    ) -> None:
        self._settings, self._clock, self._on_guard = settings, clock, on_guard
        topic = under(namespace, settings.action.topic)
        self._output = CommandOutput(node, settings, topic + "_raw" * settings.guarded)
        self._direct = CommandOutput(node, settings, topic)
        self._direct_stop_due = Every(0.05)
        self._claim = TopicClaim(node, node.resolve_topic_name(f"{topic}_raw"), patient=True)
        # A single arm in lock-step is never sent a stop, so `action.quantity` need not be known.
        never_stopped = settings.lockstep and len(settings.team.robots) < 2
        self._motion = (
            None if never_stopped and settings.action.drives_joints else motion_for(settings)
        )
        self._joints: Subscriber | None = None
        if isinstance(self._motion, Positions):
            source, kind = self._motion.joints.source, JOINT_STATE
            self._joints = Subscriber(node, source, kind, self._on_joints, namespace)
        self._guard_heard = self._guard_heard_wall = -math.inf
        self._lost_since = self._stopping_since = math.inf
        self._may_be_moving = self._has_sent = False
        if not settings.lockstep:
            node.create_subscription(
                applied.TYPE, under(namespace, applied.TOPIC), self._on_applied, 10
            )

    def connect(self) -> str | None:
        """Connect to the topics, and return what is missing from the ROS graph, if anything."""
        if self._joints and not self._joints.connect():
            return f"a publisher on {self._joints.topic}"
        missing = self._output.connect()
        return self._missing_guard if missing and self._settings.guarded else missing

    def check(self) -> str | None:
        """Return what commands must wait for, if anything. Raises if another node drives."""
        self._claim.renew()
        if (rival := self._claim.rival) and rival.holds:
            raise RosPpoError(
                f"{rival.name} already drives this robot: stop it first, or give this node "
                "another robot's namespace"
            )
        if self._settings.guarded and self._guard_is_silent():
            self._stop_in_place_of_the_guard()
            return self._missing_guard
        self._direct.disconnect()
        if not self._claim.held:
            return "any other collector or policy of this robot to answer"
        if isinstance(self._motion, Positions) and not self._settings.lockstep:
            joints = self._motion.joints
            if joints.age(self._clock()) > self._settings.control.sensor_timeout:
                return (
                    f"the positions of {', '.join(joints.source.joints)} on {joints.source.topic}"
                )
        return None

    def send(self, command: Array | None) -> None:
        """Send a command, or a stop for None."""
        self._has_sent, motion = True, self._motion
        if command is not None:
            if motion and not (self._settings.guarded or self._settings.lockstep):
                command = motion.bounded(command)
            self._output.send(command)
        elif self._settings.guarded and isinstance(motion, Positions):
            self._output.send(NO_COMMAND)  # The guard has the newest joint positions.
        else:
            self._stop(self._output)
        if motion and not self._settings.guarded:
            motion.sent(command, self._clock())

    def stop_for_good(self) -> None:
        """Send a stop, and wait for its delivery before the process ends."""
        if self._has_sent:
            self.send(None)
            self._output.wait_for_delivery()

    @property
    def _missing_guard(self) -> str:
        return (
            f"a guard on {self._output.topic} with a base to command (start `ros-ppo guard`, "
            "or use `ros-ppo train` or `deploy`)"
        )

    def _stop(self, output: CommandOutput) -> None:
        if self._motion and (stop := self._motion.stop(self._clock())).size:
            output.send(stop)

    def _guard_is_silent(self) -> bool:
        longest = self._settings.guard.command_timeout + _MARGIN_SECONDS
        silence = min(self._clock() - self._guard_heard, time.monotonic() - self._guard_heard_wall)
        return silence > longest

    def _stop_in_place_of_the_guard(self) -> None:
        """Send stops directly: many bases keep their last command if the guard dies or hangs."""
        now = time.monotonic()
        self._lost_since = min(self._lost_since, now)
        # If this node was paused, the guard's messages may still be in its queue.
        if not self._may_be_moving or now - self._lost_since < _MARGIN_SECONDS:
            return
        self._direct.kind = self._output.kind
        if self._direct_stop_due.due() and self._direct.connect() is None:
            self._stop(self._direct)
            self._stopping_since = min(self._stopping_since, now)
        if now - self._stopping_since > _STOP_SECONDS:  # The base has had time to connect.
            self._may_be_moving = False
            self._direct.disconnect()

    def _on_applied(self, message: Any) -> None:
        decision = applied.from_message(message)
        self._guard_heard, self._guard_heard_wall = self._clock(), time.monotonic()
        self._lost_since = self._stopping_since = math.inf
        self._may_be_moving = self._has_sent and bool(decision.command.any())
        self._on_guard(decision)

    def _on_joints(self, message: Any) -> None:
        assert isinstance(self._motion, Positions)
        with contextlib.suppress(RosPpoError):  # `check` reports that the positions are old.
            self._motion.joints.receive(message.name, message.position, self._clock())
