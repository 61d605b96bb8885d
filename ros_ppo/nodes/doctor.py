"""The doctor's node: it only listens and reads the ROS graph. It sends no command or reset."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from rclpy.qos import ReliabilityPolicy
from std_msgs.msg import Float32

from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.acting.deployed import check_inputs, for_deployment, load_policy
from ros_ppo.doctor.findings import Finding, judge_base, judge_clock, judge_inference, judge_reset
from ros_ppo.doctor.needs import Need, needs_of
from ros_ppo.doctor.topics import Publisher, judge_topic
from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.commands import KINDS
from ros_ppo.nodes.runtime import BaseNode, Every
from ros_ppo.nodes.sensor_messages import scan_message
from ros_ppo.nodes.topics import Subscriber, under
from ros_ppo.nodes.transforms import TransformListener
from ros_ppo.safety.guard import Guard
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.range_feeds import CAMERA_INFO
from ros_ppo.sensors.range_memory import GEOMETRY, RAYS
from ros_ppo.settings import Settings
from ros_ppo.settings.navigation import BEARINGS, POSES
from ros_ppo.spec import Spec
from ros_ppo.task.task import Readings, Task
from ros_ppo.task.topics import RobotTopics

_GOAL_TOPICS = ("goal_distance", *BEARINGS, POSES)
_INFERENCES = 20


class Doctor(BaseNode):
    """Listens for `seconds`, then calls `on_finding` with each finding."""

    def __init__(self, seconds: float, on_finding: Callable[[Finding], None]) -> None:
        super().__init__("doctor")
        self._on_finding, self._robots = on_finding, self.settings.team.robots or ("",)
        self._model: Actor | None = None
        self._model_problem = ""
        try:
            if self.settings.model:  # The topics are then judged as that policy would read them.
                self._model, self.settings = load_policy(self.settings)
        except RosPpoError as error:
            self._model_problem = str(error)
        self._topics = RobotTopics(for_deployment(self.settings))
        unassigned = dict(self._topics.feeds)
        self._listeners: list[tuple[Need, Subscriber]] = []
        for robot in self._robots:
            for need in needs_of(self.settings, TransformListener(self, robot)):
                feed = need.feed
                receive = partial(self._receive, need, unassigned.pop(feed.source.topic, None))
                lasting = feed.usual_type == CAMERA_INFO
                subscriber = Subscriber(
                    self, feed.source, feed.usual_type, receive, robot, lasting=lasting
                )
                self._listeners.append((need, subscriber))
        self._poll, self._end = Every(0.1), time.monotonic() + seconds
        self._first_time: tuple[float, float] | None = None

    def tick(self) -> float:
        if self._first_time is None and self.now():  # Simulated time is 0 until /clock arrives.
            self._first_time = (self.now(), time.monotonic())
        if self._poll.due():
            for need, subscriber in self._listeners:
                try:
                    subscriber.connect()
                except RosPpoError as error:
                    need.unreadable = str(error)
        if time.monotonic() > self._end:
            for finding in self._findings():
                self._on_finding(finding)
            self.done = True
        return 0.05

    def _receive(self, need: Need, timed: Feed | None, message: Any) -> None:
        if now := self.now():
            need.receive(message, now)
            if timed:
                timed.receive(message, now)

    def _findings(self) -> Iterator[Finding]:
        settings = self.settings
        if not settings.lockstep:
            clock = self._clock_finding()
            yield clock
            if clock.level == "error":  # Every rate and latency would be wrong.
                return
        yield from self._topic_findings()
        for robot in self._robots:
            yield self._base_finding(robot)
        if settings.episode.reset == "service":
            service = self.resolve_service_name(under("", settings.episode.reset_service))
            offered = dict(self.get_service_names_and_types()).get(service, [])
            yield judge_reset(service, offered, settings)
        if settings.guarded:
            yield from self._guard_findings()
        yield self._inference_finding()

    def _clock_finding(self) -> Finding:
        first, first_wall = self._first_time or (0.0, 0.0)
        speed = (self.now() - first) / (time.monotonic() - first_wall)
        return judge_clock(self.use_sim_time, self.count_publishers("/clock") > 0, speed)

    def _topic_findings(self) -> Iterator[Finding]:
        now, graph = self.now(), dict(self.get_topic_names_and_types())
        graph = {topic: kinds for topic, kinds in graph.items() if self.count_publishers(topic)}
        found: dict[str, list[Finding]] = {}
        for need, subscriber in self._listeners:
            topic = subscriber.topic
            publishers = [
                Publisher(
                    each.topic_type, each.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
                )
                for each in self.get_publishers_info_by_topic(topic)
            ]
            if (node := self._own_publisher(need.feed.source.topic)) and not publishers:
                findings = [Finding("ok", topic, f"the {node} node will publish it")]
            else:
                findings = judge_topic(need, topic, publishers, graph, self.settings, now)
            found.setdefault(topic, []).extend(findings)
        # Several parameters may read one topic. Report it as ok only if it is ok for all.
        for findings in found.values():
            problems = {each.text: each for each in reversed(findings) if each.level != "ok"}
            yield from problems.values() or findings[:1]

    def _own_publisher(self, topic: str) -> str:
        """Return which of this package's nodes publishes a topic. It may not be running yet."""
        if self.settings.is_merged(topic):
            return "ranges"
        return "goal" if self.settings.goal.enabled and topic in _GOAL_TOPICS else ""

    def _base_finding(self, robot: str) -> Finding:
        topic = self.resolve_topic_name(under(robot, self.settings.action.topic))
        types = [each.topic_type for each in self.get_subscriptions_info_by_topic(topic)]
        others = {each.node_name for each in self.get_publishers_info_by_topic(topic)}
        kinds = [KINDS[each] for each in types if each in KINDS]
        return judge_base(topic, kinds, sorted(others - {"guard", "collector"}), self.settings)

    def _guard_findings(self) -> Iterator[Finding]:
        try:
            Guard(self.settings)
        except RosPpoError as error:
            yield Finding("error", "guard", "it would not start", str(error))
        for robot in self._robots if self.settings.guard.heartbeat_timeout else ():
            topic = self.resolve_topic_name(under(robot, "heartbeat"))
            if self.count_publishers(topic):
                yield Finding("ok", topic, "it has a publisher")
            else:
                remedy = f"on the operator's host: ros2 topic pub -r 5 {topic} std_msgs/msg/Empty"
                yield Finding("warning", topic, "the guard will wait for it", remedy)

    def _inference_finding(self) -> Finding:
        if self._model_problem:
            return Finding("error", "model", self._model_problem, "change the parameter model")
        topics, task = self._topics, Task(for_deployment(self.settings))
        for topic, feed in topics.feeds.items():
            # Use a placeholder message: its value does not affect the inference time.
            if feed.message is None and (node := self._own_publisher(topic)):
                clear = scan_message(np.full(RAYS, np.inf), GEOMETRY, np.ones(RAYS))
                feed.receive(clear if node == "ranges" else Float32(), self.now())
        try:
            task.begin(Readings.of([topics.begin()] * len(self._robots)))
        except (RosPpoError, TypeError):
            if self.settings.lockstep:
                return Finding("ok", "inference", "not timed: in lock-step the robot waits for it")
            return Finding("warning", "inference", "not timed", "correct the topics above first")
        spec = task.spec(topics.meaning())
        try:
            if self._model:
                check_inputs(self._model, spec)
            actor = self._model or _untrained_actor(spec, self.settings)
        except ModuleNotFoundError:
            remedy = "with no torch on this host, add -p model:=FILE, from `ros-ppo export`"
            return Finding("warning", "inference", "not timed", remedy)
        except RosPpoError as error:
            return Finding("error", "inference", str(error))
        seconds = []
        for _ in range(_INFERENCES):
            began = time.perf_counter()
            actor.act(task.begin(Readings.of([topics.begin() for _ in self._robots])))
            seconds.append(time.perf_counter() - began)
        return judge_inference(statistics.median(seconds), self.settings.period)


def _untrained_actor(spec: Spec, settings: Settings) -> Actor:
    """Return an actor of the size that the learner would build."""
    from ros_ppo.algorithms import algorithm_class
    from ros_ppo.learning.checks import checked_graph

    algorithm = algorithm_class(settings.algorithm)(spec, settings)
    network, graph = algorithm.explorer, checked_graph(algorithm)
    return Actor(with_weights(graph.serialized, graph.weights(network)))
