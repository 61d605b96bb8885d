"""A robot's, or a team's, topics and services, as the episode state machine needs them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from std_msgs.msg import Empty as EmptyMessage
from std_srvs.srv import Empty, Trigger

from ros_ppo.nodes import goal_status
from ros_ppo.nodes.base import BaseConnection
from ros_ppo.nodes.estop import Estop
from ros_ppo.nodes.motion_view import MotionView
from ros_ppo.nodes.runtime import BaseNode
from ros_ppo.nodes.stalls import StallWatch
from ros_ppo.nodes.topics import Subscriber, latched_qos, under
from ros_ppo.nodes.transforms import TransformListener
from ros_ppo.safety.reasons import Applied
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import is_ranging
from ros_ppo.settings import Settings
from ros_ppo.spec import Array
from ros_ppo.task.topics import RobotTopics

# The robot discovers this node a little after this node has found it.
_DISCOVERY_SECONDS = 0.3
_LOOK_SECONDS, _LOOK_AGAIN_SECONDS = 0.05, 0.25


class RosRobot:
    def __init__(self, node: BaseNode, settings: Settings, clock: Callable[[], float]) -> None:
        self._node, self._settings, self._clock = node, settings, clock
        names = settings.team.robots or ("",)
        self.team = [RobotTopics(settings, TransformListener(node, name)) for name in names]
        self._bases: list[BaseConnection] = []
        self._subscribers: dict[Feed, Subscriber] = {}
        self._estops: list[Estop] = []
        # A team's own `estop` stops all of its robots.
        self._team_estop = Estop(node) if settings.team.robots else None
        for name, task in zip(names, self.team, strict=True):
            self._subscribe(name, task)
        self._motions = [
            (task.motion, MotionView(node, name, task.motion))
            for name, task in zip(names, self.team, strict=True)
            if task.motion
        ]
        simulated = settings.episode.reset == "service"
        self._service = node.resolve_service_name(
            under("", settings.episode.reset_service if simulated else "new_goal")
        )
        # A robot that is sent its goals need not ask for one: `goal_status` says when it has one.
        self._asks = simulated or not (settings.goal.enabled and settings.goal.requested)
        self._needs_service = simulated or (settings.goal.enabled and self._asks)
        self._client: Any = None
        self._reply: Any = None
        self._missing: str | None = "the graph"
        self._complete_since = math.inf
        self._next_look = 0.0
        self._unready: str | None = None
        self._stall_watch = StallWatch(settings.control.sensor_timeout)

    def update(self) -> None:
        """Follow changes in the graph. Call it before each tick of the loop."""
        all_stopped = bool(self._team_estop and self._team_estop.pressed)
        for task, estop in zip(self.team, self._estops, strict=True):
            task.estop = estop.pressed or all_stopped
        for motion, view in self._motions:
            motion.update()
            view.show()
        self._unready = next(filter(None, [base.check() for base in self._bases]), None)
        if self._stall_watch.catching_up() and not self._settings.lockstep:
            self._unready = "fresh readings, since this node was delayed"
        now = time.monotonic()
        if now < self._next_look:
            return
        for estop in filter(None, [*self._estops, self._team_estop]):
            estop.connect()
        silent = [each.topic for each in self._subscribers.values() if not each.connect()]
        for feed, subscriber in self._subscribers.items():  # Known before its first message.
            feed.streams |= is_ranging(subscriber.message_type)
        missing = [
            f"a publisher on {', '.join(silent)}" if silent else None,
            *(base.connect() for base in self._bases),
            self._connect_service(),
        ]
        self._missing = " and ".join(filter(None, missing)) or None
        self._complete_since = math.inf if self._missing else min(self._complete_since, now)
        self._next_look = now + (_LOOK_SECONDS if self._missing else _LOOK_AGAIN_SECONDS)

    def missing(self) -> str | None:
        settled = time.monotonic() - self._complete_since > _DISCOVERY_SECONDS
        return self._unready if settled else self._missing or "discovery to settle"

    def seconds_busy(self) -> float:
        return self._stall_watch.seconds_since_asked()

    def send(self, commands: Sequence[Array | None]) -> float:
        for base, command in zip(self._bases, commands, strict=True):
            base.send(command)
        return self._clock()

    def stop_for_good(self) -> None:
        for base in self._bases:
            base.stop_for_good()

    def request_reset(self) -> None:
        """Call the reset service; or without one ask the goal node, if any, for a new goal."""
        if self._reply is not None and not self._reply.done():
            self._client.remove_pending_request(self._reply)
        self._reply = None
        if self._client and (self._needs_service or self._client.service_is_ready()):
            self._reply = self._client.call_async(self._client.srv_type.Request())

    def reset_result(self) -> bool | None:
        if self._reply is None:
            return True
        return getattr(self._reply.result(), "success", True) if self._reply.done() else None

    def _subscribe(self, name: str, task: RobotTopics) -> None:
        node = self._node
        for feed in task.feeds.values():

            def receive(message: Any, feed: Any = feed) -> None:
                feed.receive(message, self._clock())

            self._subscribers[feed] = Subscriber(node, feed.source, feed.usual_type, receive, name)
        self._estops.append(Estop(node, name))

        def on_guard(applied: Applied) -> None:
            task.on_guard(applied.reason, applied.command, applied.cause)

        self._bases.append(BaseConnection(node, self._settings, name, self._clock, on_guard))
        changed = under(name, "goal_changed")
        node.create_subscription(EmptyMessage, changed, lambda _: task.on_goal_changed(), 10)
        if not (name or self._settings.lockstep):  # A team's episode is not one robot's trip.
            node.create_subscription(
                goal_status.TYPE,
                goal_status.TOPIC,
                lambda message: task.on_goal_status(goal_status.from_message(message)),
                latched_qos(10),
            )

    def _connect_service(self) -> str | None:
        if self._client is None and self._asks:
            episode = self._settings.episode
            kind: str = episode.reset_type if episode.reset == "service" else "trigger"
            if kind == "auto":
                offered = dict(self._node.get_service_names_and_types()).get(self._service, [])
                known = {"std_srvs/srv/Trigger": "trigger", "std_srvs/srv/Empty": "empty"}
                kind = next((known[each] for each in offered if each in known), kind)
            if kind != "auto":
                service_type = Trigger if kind == "trigger" else Empty
                self._client = self._node.create_client(service_type, self._service)
        if self._needs_service and not (self._client and self._client.service_is_ready()):
            return f"a Trigger or Empty service {self._service} (see episode.reset)"
        return None
