"""The node behind `Robot-v0`: a collector whose actions come from the program that started it."""

from __future__ import annotations

import os
import time
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ros_ppo.control.caller import Caller, CallersLockstepLoop, CallersLoop, CallersRealtimeLoop
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import weight_vector
from ros_ppo.nodes.driving import DrivingNode
from ros_ppo.spec import Arrays
from ros_ppo.wire import calls

# The executor cannot wait on the socket, so the node polls it at these intervals.
_POLL_SECONDS, _ACTION_POLL_SECONDS = 0.01, 0.001


class Bridge(DrivingNode):
    """Replies to `spec`, `observe` and `step` requests. `reset`, `stop` and `leave` get no reply.

    It exits when its caller dies, and fails if the robot is not found in `timeout` seconds.
    """

    loops = (CallersLockstepLoop, CallersRealtimeLoop)
    loop: CallersLoop

    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__("collector")
        self._connection, self._parent = connection, os.getppid()
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._caller, self._weights = Caller(), weight_vector(self.settings.reward)
        self._request: dict[str, Any] = {}
        self.drive(self.settings, self._caller)

    def tick(self) -> float:
        try:
            while self._connection.poll():
                self._take(calls.receive(self._connection)[0])
        except (EOFError, OSError):
            self.done = True
        # A process that the caller forked may keep the socket open after the caller dies.
        self.done |= os.getppid() != self._parent
        if self.done:
            return 0.0
        wait = super().tick()
        self._check_timeout()
        self._answer()
        if not self.loop.deciding or self._caller.command is not None:
            return min(wait, _POLL_SECONDS)
        if self.settings.lockstep:  # Nothing else can happen, so block on the socket.
            self._connection.poll(_POLL_SECONDS)
            return 0.0
        return _ACTION_POLL_SECONDS if self._caller.in_episode else _POLL_SECONDS

    def _take(self, request: dict[str, Any]) -> None:
        caller, self._request = self._caller, request
        if request["ask"] in ("reset", "stop"):
            self.loop.abandon()
            caller.wants_episode = request["ask"] == "reset"
        elif request["ask"] == "step" and not caller.results:
            caller.command = np.array(request["command"])
        self.done |= request["ask"] == "leave"
        caller.wants_spec = request["ask"] == "spec"

    def _answer(self) -> None:
        ask, caller, loop = self._request.get("ask"), self._caller, self.loop
        if ask == "spec" and loop.spec:
            self._reply({"spec": loop.spec.model_dump()})
        elif ask == "observe":
            if (observation := loop.first_observation()) or not self._request["wait"]:
                self._reply({}, observation)
        elif ask == "step" and caller.results:
            caller.command = None
            if isinstance(result := caller.results.popleft(), str):
                self._reply({"reward": 0.0, "ending": "interrupted", "cause": result})
                return
            terms = result.reward_terms[0]
            fields = {"reward": float(terms @ self._weights), "ending": result.endings[0]}
            if result.executed is not None:
                fields["executed"] = result.executed[0].tolist()
            self._reply({**fields, "terms": terms.tolist()}, result.observation)

    def _reply(self, fields: dict[str, Any], observation: Arrays | None = None) -> None:
        number, self._request = self._request["number"], {}
        own = {name: array[0] for name, array in (observation or {}).items()}
        try:
            calls.send(self._connection, {**fields, "number": number}, own)
        except OSError:
            self.done = True

    def _check_timeout(self) -> None:
        waiting_for, now = self.loop.waiting_for, time.monotonic()
        if self.loop.spec or self.loop.held:
            self._deadline = now + self._timeout
        elif waiting_for and now > self._deadline:
            raise RosPpoError(f"after {self._timeout:g} s, still waiting for {waiting_for}")
