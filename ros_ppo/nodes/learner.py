"""The learner: takes segments from any number of collectors, and publishes weights."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from std_msgs.msg import Float64

from ros_ppo.learning.fleet import Fleet
from ros_ppo.learning.graph_delivery import GraphDelivery
from ros_ppo.learning.learner import Learner
from ros_ppo.nodes.channel import Inlet, Outlet, shared_topic
from ros_ppo.nodes.runtime import BaseNode, Every, run
from ros_ppo.settings.parameters import REWARD_WEIGHTS, TUNABLE
from ros_ppo.wire.framing import RefusedError, new_identity
from ros_ppo.wire.messages import Graph, Hello, Message, Segment, Status, Weights

_PUBLISHED_METRICS = (
    "step",
    "episode_return",
    "success_rate",
    "collision_rate",
    "steps_per_second",
)
_RESEND_SECONDS, _LONGEST_RESEND_SECONDS = 2.0, 30.0
_COLLECTORS_EXIT_SECONDS = 3.0  # After the last update, wait this long for collectors to exit.
_MAX_UNINSPECTED = 16


class LearnerNode(BaseNode):
    """Updates run in a worker thread, and during one, only that thread uses the `Learner`."""

    tunable, trains = TUNABLE, True

    def __init__(self) -> None:
        super().__init__("learner")
        self._learner = Learner(self.settings, use_sim_time=self.use_sim_time)
        progress = self._learner.progress
        self.get_logger().info(f"the run is in {self._learner.directory.path}")
        self._run = progress.run
        self._fleet = Fleet(self.settings, progress.run, progress.spec, progress.fleet)
        tuned = self._learner.changes.tuned_from.keys() & REWARD_WEIGHTS
        rewards = {name: self.settings.flat()[name] for name in tuned}
        self._status = Status(version=progress.version, reward_changes=rewards)
        self._weights: Weights | None = None
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[Weights] | None = None
        self._changes: dict[str, Any] = {}
        self._uninspected: deque[Segment] = deque(maxlen=_MAX_UNINSPECTED)
        self._final_figures: dict[str, float] = {}
        self._published = self._finished_at = 0.0
        self._resend_seconds = _RESEND_SECONDS
        self._heartbeat, self._second = Every(0.5), Every(1.0)

        identity = new_identity()
        self._refused: Counter[str] = Counter()
        self._weights_outlet = Outlet(self, "weights", identity)
        self._graph_outlet, self._delivery = Outlet(self, "graph", identity), GraphDelivery()
        self._status_outlet = Outlet(self, "status", identity)
        Inlet(self, "rollouts", self._on_rollouts, self._refused)
        self._metric_publishers = {
            name: self.create_publisher(Float64, shared_topic(self, f"metrics/{name}"), 1)
            for name in _PUBLISHED_METRICS
        }
        self.offer("~/pause", lambda: self._pause(True))
        self.offer("~/resume", lambda: self._pause(False))
        self.offer("~/save", lambda: f"saved {self._learner.directory.checkpoints.keep()}")

    def tick(self) -> float:
        if self._job and self._job.done():
            self._publish(self._job.result())
            self._job = None
        if not self._job:
            self._start_job()
        now = time.monotonic()
        if self._second.due():
            self._fleet.expire(now)
            self.report(None if len(self._fleet) else "a collector", self._figures())
        if self._status.finished:
            self.done = not len(self._fleet) or now - self._finished_at > _COLLECTORS_EXIT_SECONDS
        self._publish_status()
        return 1.0

    def tune(self, changes: dict[str, Any]) -> None:
        values = {name: self.settings.flat()[name] for name in changes}
        self._changes |= values
        rewards = {name: value for name, value in values.items() if name in REWARD_WEIGHTS}
        self._change_status(reward_changes={**self._status.reward_changes, **rewards})

    def close(self) -> None:
        self._worker.shutdown()
        self.wait_for_delivery(self._status_outlet.publisher)
        try:
            if self._job:
                self._job.result()  # Raises if the last update could not be saved.
            self._learner.tune(self._changes)
        finally:
            self._learner.finish(self._final_figures or self._figures())
        if (step := self._learner.saved_step) is not None:
            self.get_logger().info(f"saved at step {step}")

    def _on_rollouts(self, run: str, sender: str, message: Message) -> None:
        now = time.monotonic()
        if isinstance(message, Segment):
            self._fleet.on_segment(run, sender, message, now)
            self._uninspected.append(message)
        elif isinstance(message, Hello):
            self._fleet.on_hello(run, sender, message, now)
            if self._weights and sender not in self._fleet.refusals:
                self._deliver_graph(self._weights, sender, message, now)
            lacking = self._weights and message.version < self._weights.version
            overdue = now - self._published > self._resend_seconds
            if lacking and overdue and sender not in self._fleet.refusals:
                # Resending cancels a transfer in progress, so wait longer each time.
                self._resend_seconds = min(2 * self._resend_seconds, _LONGEST_RESEND_SECONDS)
                self._send_weights()
        else:
            raise RefusedError("foreign")

    def _deliver_graph(self, weights: Weights, sender: str, hello: Hello, now: float) -> None:
        lacking = weights.graph_id not in ("", hello.graph_id)
        if self._delivery.due(sender, now, lacking=lacking and not hello.leaving):
            self._graph_outlet.send(
                self._run, Graph(graph_id=weights.graph_id, graph=weights.graph)
            )

    def _start_job(self) -> None:
        learner, fleet = self._learner, self._fleet
        if self._changes:
            learner.tune(self._changes)
            self._changes = {}
        while self._weights and self._uninspected:
            learner.inspect(self._uninspected.popleft())
        if self._weights is None:
            if spec := fleet.spec:
                self._submit(lambda: learner.start(spec))
        elif not self._status.finished and (batch := fleet.take(self._weights.version)):
            learner.progress.fleet, figures = fleet.saved(), self._figures()
            self._submit(lambda: learner.update(batch, figures))

    def _submit(self, work: Callable[[], object]) -> None:
        def job() -> Weights:
            work()
            return self._learner.weights()

        executor = self.executor
        assert executor is not None
        self._job = self._worker.submit(job)
        self._job.add_done_callback(lambda _: executor.create_task(lambda: None))  # Wakes `tick`.

    def _publish(self, weights: Weights) -> None:
        self._weights, self._resend_seconds = weights, _RESEND_SECONDS
        self._fleet.memory_size = self._learner.algorithm.explorer.memory_size
        self._fleet.update_done()
        self._send_weights()
        self._change_status(version=weights.version, finished=self._learner.finished)
        if self._status.finished:  # Later steps of the collectors must not count as lost.
            self._finished_at, self._final_figures = time.monotonic(), self._figures()
        for name, publisher in self._metric_publishers.items():
            if name in self._learner.metrics:
                publisher.publish(Float64(data=float(self._learner.metrics[name])))

    def _send_weights(self) -> None:
        assert self._weights is not None
        self._weights_outlet.send(self._run, self._weights)
        self._published = time.monotonic()

    def _publish_status(self) -> None:
        # Ask for no segments until the networks are built, since they could not be checked.
        allowances = self._fleet.allowances() if self._weights else {}
        if allowances != self._status.allowances or self._heartbeat.due():
            self._change_status(allowances=allowances, refusals=self._fleet.refusals)

    def _change_status(self, **changes: Any) -> None:
        self._status = self._status.model_copy(update=changes)
        self._status_outlet.send(self._run, self._status)

    def _pause(self, paused: bool) -> str:
        self._change_status(paused=paused)
        return "the robots stop until resume is called" if paused else "the robots continue"

    def _figures(self) -> dict[str, float]:
        refused = {f"refused/{reason}": count for reason, count in self._refused.items()}
        return {**self._fleet.step_counts(), "messages_refused": self._refused.total(), **refused}


def main(argv: Sequence[str] | None = None) -> int:
    return run(LearnerNode, argv)
