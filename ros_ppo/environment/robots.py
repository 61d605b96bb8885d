"""Turns the arguments of `gymnasium.make` into the robots of an environment."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ros_ppo.deployment import (
    SIMULATOR_PRESETS,
    in_simulator,
    robot_nodes,
    simulator_node,
    without_learner,
)
from ros_ppo.environment.remote import RemoteRobot
from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import release_domain, simulation_environment
from ros_ppo.settings.layers import Layers

_MAX_ROBOTS, _MAX_SIMULATED = 256, 8


class RobotGroup:
    """A robot in each namespace. With `simulator`, each is simulated in an isolated ROS domain."""

    def __init__(
        self,
        namespaces: Sequence[str],
        params_file: str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        simulator: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        most = _MAX_SIMULATED if simulator else _MAX_ROBOTS
        if not 1 <= len({name.strip("/") for name in namespaces}) == len(namespaces) <= most:
            raise RosPpoError(f"give from 1 to {most} robots, each with a namespace of its own")
        if simulator and simulator not in SIMULATOR_PRESETS:
            raise RosPpoError(
                f"the simulator {simulator!r} is not {' or '.join(SIMULATOR_PRESETS)}"
            )
        if not timeout > 0:
            raise RosPpoError(f"the timeout must be above 0 s, not {timeout}")
        given = {
            name: value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value
            for name, value in (overrides or {}).items()
        }
        layers = without_learner(Layers.of([params_file] if params_file else [], given))
        nodes = []
        for index, name in enumerate(namespaces):
            own, simulators = layers, []
            if simulator:
                own = own.preset(SIMULATOR_PRESETS[simulator])
                own = in_simulator(own, simulator, name, unattended=True)
                simulators = [simulator_node(own, simulator, name, index)]
            nodes.append(robot_nodes(own, "collector", name) + simulators)
        environment = simulation_environment() if simulator else dict(os.environ)
        if simulator:
            weakref.finalize(self, release_domain, environment)
        self.robots = [RemoteRobot(own, environment, timeout) for own in nodes]

    def close(self) -> None:
        for robot in self.robots:
            robot.close()
