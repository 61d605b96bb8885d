"""The collector's side of a run: it joins a learner, takes weights and sends segments."""

from __future__ import annotations

import logging
import math
import zlib
from collections.abc import Callable

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.recorder import Recorder
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Outcome
from ros_ppo.settings import Settings
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.wire.framing import NO_RUN, RefusedError, new_identity
from ros_ppo.wire.messages import Graph, Hello, Message, Segment, Status, Weights

_log = logging.getLogger(__name__)
_HELLO_SECONDS, _JOINING_HELLO_SECONDS = 0.5, 0.1
_UNREACHABLE_SECONDS = 2.0
_REJOIN_SECONDS = 10.0


class LearnerClient:
    """An `Agent` that explores for a learner. `clock` is wall time.

    It joins only a learner whose status names this collector, so recorded or foreign messages
    cannot control it. After 10 s without a status from its learner, it may join another run.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        send: Callable[[str, Message], None],
        clock: Callable[[], float],
    ) -> None:
        self.identity = new_identity()
        self.status = Status(version=0)
        self.recorder: Recorder | None = None
        self.steps_discarded = 0
        self._settings, self._name, self._send, self._clock = settings, name, send, clock
        self._reward_weights = settings.reward
        self._spec: Spec | None = None
        self.run = self._recorded_run = NO_RUN
        self._status_time = self._hello_sent = -math.inf
        self._new_weights: tuple[str, Weights] | None = None
        self._graph = Graph(graph_id="", graph=b"")

    @property
    def _unsent(self) -> list[Segment]:
        return self.recorder.segments if self.recorder else []

    @property
    def held_steps(self) -> int:
        return sum(segment.steps for segment in self._unsent)

    @property
    def connected(self) -> bool:
        recent = self._clock() - self._status_time < _UNREACHABLE_SECONDS
        return recent and self.identity in self.status.allowances

    def on_status(self, run: str, _sender: str, status: Message) -> None:
        if not isinstance(status, Status):
            raise RefusedError("foreign")
        if self.identity in status.refusals and (run == self.run or self._may_join):
            raise RosPpoError(
                f"the learner refused this collector: {status.refusals[self.identity]}"
            )
        if run != self.run:
            if not self._may_join:
                raise RefusedError("foreign", "a second learner is using this topic_prefix")
            if self.identity not in status.allowances:
                return
            self.run = run
        if status.reward_changes != self.status.reward_changes:
            self.tune(status.reward_changes)
        self.status, self._status_time = status, self._clock()

    def on_weights(self, run: str, _sender: str, weights: Message) -> None:
        if not isinstance(weights, Weights) or (run != self.run and not self._may_join):
            raise RefusedError("foreign", "weights from another run")
        if run == self._recorded_run and weights.version < self.version:
            raise RefusedError("repeated")
        self._new_weights = (run, weights)  # Latched weights can come before the learner's status.

    def on_graph(self, run: str, _sender: str, graph: Message) -> None:
        if not isinstance(graph, Graph) or (run != self.run and not self._may_join):
            raise RefusedError("foreign", "a graph from another run")
        if graph.graph_id != self._graph.graph_id:
            self._graph = graph

    def tune(self, changes: dict[str, float]) -> None:
        terms = {name.removeprefix("reward."): value for name, value in changes.items()}
        self._reward_weights = RewardSettings(**{**self._reward_weights.model_dump(), **terms})

    def missing(self, spec: Spec) -> str | None:
        self._spec = spec
        if self.run == NO_RUN:
            return f"a learner on {self._settings.topic_prefix}"
        if self.recorder is None or self.run != self._recorded_run:
            self._start_recording(spec)
        assert self.recorder is not None
        paced = self._settings.lockstep and not self.recorder.mid_segment
        if self.version < 0:
            return "the learner's first weights"
        allowed = self.recorder.segments_cut < self.status.allowances.get(self.identity, 0)
        if paced and not (allowed and self.version >= self.status.version):
            return "the learner to catch up" if self.connected else "the learner to come back"
        return None

    def act(self, observation: Arrays) -> Array:
        assert self.recorder is not None
        if self.recorder.reward_weights is not self._reward_weights:
            self.recorder.set_weights(self._reward_weights)
        return self.recorder.act(observation)

    def observe(self, outcome: Outcome) -> None:
        assert self.recorder is not None
        self.recorder.observe(outcome)

    def interrupt(self) -> None:
        if self.recorder:
            self.recorder.interrupt()

    def swap_weights(self) -> None:
        """Load the newest weights. It takes milliseconds, so call it when no command is due."""
        if not (self._new_weights and self.recorder and self._new_weights[0] == self._recorded_run):
            return
        weights = self._new_weights[1]
        if weights.graph_id not in ("", self._graph.graph_id):
            return
        self._new_weights = None
        if weights.version == self.version:
            return
        graph = self._graph.graph if weights.graph_id else weights.graph
        try:
            previous = self.recorder.actor if self.version >= 0 else None
            actor = Actor.from_graph(graph, weights.tensors, previous)
            if differences := self.recorder.spec.for_actor().differences(actor.spec):
                raise RosPpoError("; ".join(differences))
        except Exception as error:  # ONNX and protobuf errors share no base class.
            raise RefusedError("damaged", f"unusable weights: {error}") from None
        self.recorder.set_actor(actor, weights.version, on_policy=weights.on_policy)

    def exchange(self, timing: Callable[[], dict[str, float]]) -> None:
        """Send what is due: at most one segment, so that a backlog delays no command."""
        if self.recorder:
            self.recorder.store()
        for segment in self._unsent:
            segment.timing = segment.timing or timing()
        while len(self._unsent) > 1 and self.held_steps > self._settings.rollout.backlog_steps:
            self.steps_discarded += self._unsent.pop(0).steps
        if self._unsent and self.connected and self.run == self._recorded_run:
            self._send(self.run, self._unsent.pop(0))
        interval = _HELLO_SECONDS if self.connected else _JOINING_HELLO_SECONDS
        if self._clock() - self._hello_sent > interval:
            self.send_hello()

    def send_hello(self, *, leaving: bool = False) -> None:
        if self._spec is None:
            return
        self._hello_sent, recorder = self._clock(), self.recorder
        hello = Hello(
            name=self._name,
            spec=self._spec,
            version=self.version,
            steps_taken=recorder.steps if recorder else 0,
            steps_sent=recorder.steps_cut - self.held_steps if recorder else 0,
            segments_sent=recorder.segments_cut - len(self._unsent) if recorder else 0,
            leaving=leaving,
            graph_id=self._graph.graph_id,
        )
        # The counts belong to the recorded run, and mean nothing to another.
        ours = not self._may_join and self.run == self._recorded_run
        self._send(self.run if ours else NO_RUN, hello)

    @property
    def _may_join(self) -> bool:
        return self._clock() - self._status_time > _REJOIN_SECONDS

    @property
    def version(self) -> int:
        return self.recorder.version if self.recorder else -1

    def _start_recording(self, spec: Spec) -> None:
        # The name gives each collector different noise, even if all have the same seed.
        seed = [self._settings.seed, zlib.crc32(self._name.encode()), self.status.version]
        self.recorder = Recorder(spec, spec.agents, self._settings, np.random.default_rng(seed))
        self._recorded_run = self.run
        _log.info("joined run %s", self.run)
