"""The collector: drives the robot with the learner's newest weights, and sends what happened."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ros_ppo.acting.uplink import Uplink
from ros_ppo.nodes.channel import Inlet, Outlet, count_refusal
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.nodes.runtime import run
from ros_ppo.settings.parameters import REWARD_WEIGHTS
from ros_ppo.wire.framing import RefusedError
from ros_ppo.wire.messages import Message, Segment


class Collector(DrivingNode):
    tunable = REWARD_WEIGHTS

    def __init__(self) -> None:
        super().__init__("collector")
        settings, name = self.settings, self.get_fully_qualified_name()
        self._uplink = Uplink(settings, name, self._send, time.monotonic)
        self._outlet = Outlet(self, "rollouts", self._uplink.identity)
        self._status_outlet = Outlet(self, "status", self._uplink.identity)
        self._refused: Counter[str] = Counter()
        Inlet(self, "status", self._uplink.on_status, self._refused)
        Inlet(self, "weights", self._uplink.on_weights, self._refused)
        compress = settings.rollout.compress
        self._compress = compress == "always" or (compress == "auto" and not settings.lockstep)
        self.drive(settings, self._uplink)

    def tick(self) -> float:
        uplink = self._uplink
        self.done = uplink.status.finished
        self.driver.paused = uplink.status.paused or self.done
        if self.done:
            return 0.0
        wait, began, version = super().tick(), time.monotonic(), uplink.version
        if self.driver.has_time_to_spare(self.clock()):
            uplink.exchange(self.driver.timing)
            try:
                uplink.swap_weights()
            except RefusedError as error:
                count_refusal(self._refused, "weights", error)
        return wait - (time.monotonic() - began) if uplink.version == version else 0.0

    def tune(self, changes: dict[str, Any]) -> None:
        self._uplink.tune(changes)

    def figures(self) -> dict[str, Any]:
        uplink, recorder = self._uplink, self._uplink.recorder
        return {
            "learner_reachable": uplink.connected,
            "policy_version": uplink.version,
            "steps": recorder.steps if recorder else 0,
            "steps_held": uplink.held_steps,
            "steps_discarded": uplink.steps_discarded,
            "bytes_sent": self._outlet.bytes_sent,
            **{f"refused/{reason}": count for reason, count in self._refused.items()},
            **super().figures(),
        }

    def close(self) -> None:
        super().close()
        if self._uplink.status.finished:
            # The guard and the simulator know this node. The learner may not have found them yet.
            self._status_outlet.send(self._uplink.run, self._uplink.status)
            self.wait_for_delivery(self._status_outlet.publisher)
        self._uplink.greet(leaving=True)
        self.wait_for_delivery(self._outlet.publisher)

    def _send(self, run: str, message: Message) -> None:
        self._outlet.send(run, message, compress=self._compress and isinstance(message, Segment))


def main(argv: Sequence[str] | None = None) -> int:
    return run(Collector, argv)
