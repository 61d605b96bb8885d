"""The collector: drives the robot with the learner's newest weights, and sends experience."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ros_ppo.acting.learner_client import LearnerClient
from ros_ppo.nodes.channel import Inlet, Outlet, count_refusal
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.nodes.runtime import run
from ros_ppo.settings.hints import with_hints
from ros_ppo.settings.parameters import REWARD_WEIGHTS
from ros_ppo.wire.framing import RefusedError
from ros_ppo.wire.messages import Message, Segment


class Collector(DrivingNode):
    tunable = REWARD_WEIGHTS

    def __init__(self) -> None:
        super().__init__("collector")
        settings, name = self.settings, self.get_fully_qualified_name()
        self._client = LearnerClient(settings, name, self._send, time.monotonic)
        self._outlet = Outlet(self, "rollouts", self._client.identity)
        self._status_outlet = Outlet(self, "status", self._client.identity)
        self._refused: Counter[str] = Counter()
        Inlet(self, "status", self._client.on_status, self._refused)
        Inlet(self, "weights", self._client.on_weights, self._refused)
        Inlet(self, "graph", self._client.on_graph, self._refused)
        compress = settings.rollout.compress
        self._compress = compress == "always" or (compress == "auto" and not settings.lockstep)
        self.drive(with_hints(settings), self._client)

    def tick(self) -> float:
        client = self._client
        self.done = client.status.finished
        self.loop.paused = client.status.paused or self.done
        if self.done:
            return 0.0
        wait, began, version = super().tick(), time.monotonic(), client.version
        if self.loop.has_time_to_spare(self.clock()):
            client.exchange(self.loop.timing)
            try:
                client.swap_weights()
            except RefusedError as error:
                count_refusal(self._refused, "weights", error)
        return wait - (time.monotonic() - began) if client.version == version else 0.0

    def tune(self, changes: dict[str, Any]) -> None:
        self._client.tune(changes)

    def figures(self) -> dict[str, Any]:
        client, recorder = self._client, self._client.recorder
        return {
            "learner_reachable": client.connected,
            "policy_version": client.version,
            "steps": recorder.steps if recorder else 0,
            "steps_held": client.held_steps,
            "steps_discarded": client.steps_discarded,
            "bytes_sent": self._outlet.bytes_sent,
            **{f"refused/{reason}": count for reason, count in self._refused.items()},
            **super().figures(),
        }

    def close(self) -> None:
        super().close()
        if self._client.status.finished:
            # Repeat the status: the learner may not have discovered the guard and the simulator.
            self._status_outlet.send(self._client.run, self._client.status)
            self.wait_for_delivery(self._status_outlet.publisher)
        self._client.send_hello(leaving=True)
        self.wait_for_delivery(self._outlet.publisher)

    def _send(self, run: str, message: Message) -> None:
        self._outlet.send(run, message, compress=self._compress and isinstance(message, Segment))


def main(argv: Sequence[str] | None = None) -> int:
    return run(Collector, argv)
