"""A fleet as a Gymnasium vector environment."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ros_ppo.environment.robots import RobotGroup
from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array, Arrays


class RobotVectorEnv(VectorEnv[Any, Any, Any]):
    """Robots that step together, each with its own episodes. It takes `RobotEnv`'s arguments.

    A robot is reset in the step after its episode's end. In real time the other robots cannot wait
    for a reset. Until it ends, that robot's steps are `truncated` and have `info["resetting"]`.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, namespaces: Sequence[str] = (), **others: Any) -> None:
        if isinstance(namespaces, str) or (namespaces and num_envs not in (1, len(namespaces))):
            raise RosPpoError(f"namespaces must be a list of {num_envs} names, one for each robot")
        if not namespaces and not others.get("simulator"):
            raise RosPpoError("give the robots' namespaces, as in namespaces=['left', 'right']")
        others.pop("render_mode", None)
        namespaces = namespaces or [f"sim_{n}" for n in range(min(num_envs, 999))]
        self._group = RobotGroup(namespaces, **others)
        self._robots = self._group.robots
        self.num_envs, self.settings = len(self._robots), self._robots[0].settings
        self.single_action_space = self._robots[0].action_space()
        self.single_observation_space = observed = self._robots[0].observation_space()
        self._shapes = {name: space.shape for name, space in observed.items()}
        if any(robot.action_space() != self.single_action_space for robot in self._robots):
            raise RosPpoError("the robots of a fleet need the same actions")
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._over = np.zeros(self.num_envs, bool)
        self._resetting = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        for robot in self._robots:
            robot.begin_reset()
        seen: list[Arrays | None] = [None]
        while not all(seen):  # All must be ready at once, so that every observation is fresh.
            time.sleep(0.01)
            seen = [robot.first_observation(wait=False) for robot in self._robots]
        self._seen = [each for each in seen if each]
        self._over[:] = self._resetting[:] = False
        return self._stacked(), {}

    def step(self, actions: Any) -> tuple[Arrays, Array, Array, Array, dict[str, Any]]:
        if len(actions) != self.num_envs:
            raise RosPpoError(f"there are {len(actions)} actions for {self.num_envs} robots")
        robots, count = self._robots, self.num_envs
        driving, waiting = np.flatnonzero(~self._over).tolist(), np.flatnonzero(self._over).tolist()
        commands = {index: robots[index].command_for(actions[index]) for index in driving}
        for index, command in commands.items():
            robots[index].begin_step(command)
        for index in np.flatnonzero(self._over & ~self._resetting).tolist():
            robots[index].begin_reset()
        rewards, terminated, truncated = np.zeros(count), *np.zeros((2, count), bool)
        infos: dict[str, Any] = {}
        for index in driving:
            step = robots[index].finish_step()
            self._seen[index], rewards[index], terminated[index], truncated[index], info = step
            infos = self._add_info(infos, info, index)
        if not (driving or self.settings.lockstep):
            time.sleep(self.settings.period)
        for index in waiting:
            first = robots[index].first_observation(wait=self.settings.lockstep)
            self._seen[index] = first or self._seen[index]
            self._resetting[index] = truncated[index] = first is None
            infos = self._add_info(infos, {"resetting": first is None}, index)
        self._over = terminated | truncated
        return self._stacked(), rewards, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        self._group.close()

    def _stacked(self) -> Arrays:
        expected = self._shapes
        for seen in self._seen:
            if (shapes := {name: array.shape for name, array in seen.items()}) != expected:
                raise RosPpoError(f"a robot's observations are {shapes}, not {expected}")
        return {name: np.stack([seen[name] for seen in self._seen]) for name in expected}
