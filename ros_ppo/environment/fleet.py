"""From the arguments of `gymnasium.make` to the robots behind an environment."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ros_ppo.deployment import SIMULATOR_FILES, Sources, robot_nodes
from ros_ppo.environment.remote import RemoteRobot
from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import release_domain, simulation_environment

_MOST_ROBOTS, _MOST_SIMULATED = 256, 8


class Fleet:
    """A robot in each namespace. With a `simulator`, each gets one, away from any real robot."""

    def __init__(
        self,
        namespaces: Sequence[str],
        params_file: str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        simulator: str | None = None,
        timeout: float = 60.0,
    ) -> None:
        most = _MOST_SIMULATED if simulator else _MOST_ROBOTS
        if not 1 <= len({name.strip("/") for name in namespaces}) == len(namespaces) <= most:
            raise RosPpoError(f"give from 1 to {most} robots, each with a namespace of its own")
        if simulator and simulator not in SIMULATOR_FILES:
            raise RosPpoError(f"the simulator {simulator!r} is not {' or '.join(SIMULATOR_FILES)}")
        if not timeout > 0:
            raise RosPpoError(f"the timeout must be above 0 s, not {timeout}")
        given = {
            name: value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value
            for name, value in (overrides or {}).items()
        }
        # A run that finishes elsewhere on the network must not take the guard with it.
        sources = Sources([params_file] if params_file else [], {"exit_with_run": False, **given})
        sources = sources.over(SIMULATOR_FILES[simulator]) if simulator else sources
        nodes = [robot_nodes(sources, "collector", name) for name in namespaces]
        for index, own in enumerate(nodes):
            if simulator:
                seed = own[0].settings.seed + index
                own.append(sources.node(simulator, own[0].namespace, seed=seed))
        environment = simulation_environment() if simulator else dict(os.environ)
        if simulator:
            weakref.finalize(self, release_domain, environment)
        self.robots = [RemoteRobot(own, environment, timeout) for own in nodes]

    def close(self) -> None:
        for robot in self.robots:
            robot.close()
