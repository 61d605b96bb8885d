"""The arena's task as a Gymnasium environment, single or vector."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ros_ppo.errors import RosPpoError
from ros_ppo.experience import TRUNCATIONS, weight_vector
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.spec import Array, Arrays, ObservationSpec

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}


class ArenaVectorEnv(VectorEnv[Any, Any, Any]):
    """A robot in each copy. Actions are from -1 to 1 over `action.low` to `high`, or a choice."""

    metadata = {**_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self, num_envs: int = 1, settings: Settings | None = None, render_mode: str | None = None
    ) -> None:
        self._settings = settings = settings or Settings()
        if len(settings.team.robots) > 1:
            raise RosPpoError("Arena-v0 has one robot in each copy: leave out team.robots")
        self.num_envs, self.render_mode = num_envs, render_mode
        self.task = ArenaTask(settings, num_envs)
        self._over = np.zeros(num_envs, bool)
        action = self.task.spec.action
        self.single_action_space = (
            spaces.Discrete(action.choices[0])
            if action.discrete
            else spaces.Box(-1, 1, (action.size,), np.float32)
        )
        self.single_observation_space = spaces.Dict(
            {name: _space(each) for name, each in self.task.spec.observations.items()}
        )
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        if seed is not None or self._np_random is None:
            super().reset(seed=seed)
            first = int(self.np_random.integers(2**63))
            self.task = ArenaTask(self._settings, self.num_envs, first)
        else:
            self.task.restart(np.arange(self.num_envs))
        self._over[:] = False
        return self._observation(), {}

    def step(self, actions: Any) -> tuple[Arrays, Array, Array, Array, dict[str, Any]]:
        commands = self.task.spec.action.to_command(np.reshape(actions, (self.num_envs, -1)))
        outcome = self.task.advance(commands)
        self.task.restart(np.flatnonzero(self._over))
        endings, terms = np.array(outcome.endings, object), outcome.reward_terms
        self._over, truncated = endings.astype(bool), np.isin(endings, TRUNCATIONS)
        info = {"is_success": endings == "success", "ending": endings, "reward_terms": terms}
        info |= {f"_{key}": outcome.active for key in info}
        rewards = terms.astype(np.float64) @ weight_vector(self._settings.reward)
        return self._observation(), rewards, self._over & ~truncated, truncated, info

    def render(self) -> Any:
        return tuple(self.task.arena.frames())

    def _observation(self) -> Arrays:
        return {key: array.copy() for key, array in self.task.observation.items()}


class ArenaEnv(gymnasium.Env[Any, Any]):
    """One robot of `ArenaVectorEnv`."""

    metadata = _METADATA

    def __init__(self, settings: Settings | None = None, render_mode: str | None = None) -> None:
        self.vector, self.render_mode = ArenaVectorEnv(1, settings), render_mode
        self.action_space = self.vector.single_action_space
        self.observation_space = self.vector.single_observation_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        return _first(self.vector.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.vector.step(action)
        told = {key: info[key][0] for key in ("ending", "reward_terms")}
        told["is_success"] = bool(info["is_success"][0])
        return _first(observation), reward.item(), terminated.item(), truncated.item(), told

    def render(self) -> Any:
        return self.vector.render()[0]


def _first(observation: Arrays) -> Arrays:
    return {key: array[0] for key, array in observation.items()}


def _space(spec: ObservationSpec) -> spaces.Box:
    if spec.dtype == "uint8":
        return spaces.Box(0, 255, spec.shape, np.uint8)
    largest = float(np.finfo(np.float32).max)
    low, high = (0.0, 1.0) if spec.is_image else (-largest, largest)
    return spaces.Box(low, high, spec.shape, np.float32)
