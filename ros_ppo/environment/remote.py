"""The client of one robot, whose nodes run in separate processes."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from gymnasium import spaces

from ros_ppo.deployment import NodePlan
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import TRUNCATIONS
from ros_ppo.settings.meaning import known_shape
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.wire import calls

Step = tuple[Arrays, float, bool, bool, dict[str, Any]]
_EXIT_SECONDS = 60.0
# Cached shapes of each robot in use, so that a second environment does not start its nodes again.
_shapes_in_use: dict[str, dict[str, tuple[int, ...]]] = {}


class RemoteRobot:
    """`nodes` begins with the collector. The nodes start when the robot is first needed."""

    def __init__(
        self, nodes: Sequence[NodePlan], environment: Mapping[str, str], timeout: float
    ) -> None:
        self.settings, self._environment = nodes[0].settings, dict(environment)
        if self.settings.team.robots:
            raise RosPpoError("Robot-v0 has no teams: leave out team.robots, and give namespaces")
        plans = [(n.executable, n.namespace, n.settings.flat(), n.use_sim_time) for n in nodes]
        self._start_message = {"nodes": plans, "timeout": timeout}
        self._key = json.dumps([plans, environment.get("ROS_DOMAIN_ID")])
        self._action = self.settings.action.spec()
        self._connection: Connection | None = None
        self._requests = 0
        self._observation: Arrays | None = None  # None between episodes.

    def action_space(self) -> spaces.Space[Any]:
        if self._action.discrete:
            return spaces.Discrete(self._action.choices[0])
        return spaces.Box(*np.array([self._action.low, self._action.high], np.float32))

    def observation_space(self) -> spaces.Dict:
        observed, largest = self.settings.enabled_observations, float(np.finfo(np.float32).max)
        shapes: dict[str, Any] = {k: known_shape(e, self.settings) for k, e in observed.items()}
        if any(None in shape for shape in shapes.values()):
            shapes = _shapes_in_use.get(self._key) or self._read_shapes()
        boxes: dict[str, spaces.Space[Any]] = {}
        for name, each in observed.items():
            if each.type == "image":
                boxes[name] = spaces.Box(0, 255, shapes[name], np.uint8)
            else:
                bounds = (0.0, 1.0) if each.type in ("depth", "scan") else (-largest, largest)
                boxes[name] = spaces.Box(*bounds, shapes[name], np.float32)
        return spaces.Dict(boxes)

    def begin_reset(self) -> None:
        self._observation = None
        self._request("reset")

    def first_observation(self, *, wait: bool) -> Arrays | None:
        """Return the newest observation of a robot that is ready to start an episode."""
        self._request("observe", wait=wait)
        self._observation = self._reply()[1] or None
        return _copied(self._observation) if self._observation else None

    def command_for(self, action: Any) -> Array:
        """Return the command within the bounds. A wrong action stops the robot, and raises."""
        if self._observation is None:
            raise RosPpoError("the episode is over, or has not begun: call reset")
        with contextlib.suppress(TypeError, ValueError):
            values = np.asarray(action, np.float64).ravel()
            if values.shape == (self._action.size,) and np.isfinite(values).all():
                if not self._action.discrete:
                    return np.clip(values, self._action.low, self._action.high)
                if values[0] in range(self._action.choices[0]):
                    return np.array(self._action.commands[int(values[0])])
        self._observation = None
        self._request("stop")
        raise RosPpoError(f"the action {action!r} is not one of {self.action_space()}")

    def begin_step(self, command: Array) -> None:
        # If the caller is interrupted before `finish_step`, it must reset.
        self._before, self._observation = self._observation, None
        self._request("step", command=command.tolist())

    def finish_step(self) -> Step:
        fields, observation = self._reply()
        assert self._before is not None
        observation, ending = observation or self._before, fields["ending"]
        self._observation = None if ending else observation
        terms = np.array(fields.get("terms", [0] * len(REWARD_TERMS)), np.float32)
        info: dict[str, Any] = {"reward_terms": terms}
        if ending:
            info |= {"ending": ending, "is_success": ending == "success"}
        if "cause" in fields:
            info["cause"] = fields["cause"]
        if "executed" in fields:
            info["executed_action"] = np.array(fields["executed"], np.float32)
        truncated = ending in TRUNCATIONS
        terminated = bool(ending) and not truncated
        return _copied(observation), fields["reward"], terminated, truncated, info

    def close(self) -> None:
        if self._connection:
            self._connection = self._observation = None
            _shapes_in_use.pop(self._key, None)
            self._end()

    def _read_shapes(self) -> dict[str, tuple[int, ...]]:
        self._request("spec")
        spec = Spec.model_validate(self._reply()[0]["spec"])
        _shapes_in_use[self._key] = {name: each.shape for name, each in spec.observations.items()}
        return _shapes_in_use[self._key]

    def _request(self, ask: str, **fields: Any) -> None:
        connection = self._connection or self._start()
        self._requests += 1
        with contextlib.suppress(OSError):  # The node has exited. `_reply` reports the cause.
            calls.send(connection, {"ask": ask, "number": self._requests, **fields})

    def _reply(self) -> tuple[dict[str, Any], Arrays]:
        assert self._connection is not None
        while True:
            try:
                fields, observation = calls.receive(self._connection)
            except (EOFError, OSError):
                fields, observation = {"error": "the robot's node has ended: see its log"}, {}
            if "error" in fields:
                self.close()
                raise RosPpoError(fields["error"])
            if fields["number"] == self._requests:  # Other replies are for interrupted calls.
                return fields, observation

    def _start(self) -> Connection:
        connection, theirs = Pipe()
        environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **self._environment}
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "ros_ppo.cli.bridge", str(theirs.fileno())],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Only the caller gets Ctrl-C, and it may continue.
            )
        self._end = weakref.finalize(self, _end, process, connection, os.getpid())
        self._connection = connection
        calls.send(connection, self._start_message)
        return connection


def _end(process: subprocess.Popen[bytes], connection: Connection, owner: int) -> None:
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError):
        calls.send(connection, {"ask": "leave"})
    connection.close()
    try:
        process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _copied(observation: Arrays) -> Arrays:
    return {name: observation[name].copy() for name in sorted(observation)}
