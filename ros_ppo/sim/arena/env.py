"""The arena as a Gymnasium environment, with the collector's default observations and reward."""

from __future__ import annotations

from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.settings.schema import DEFAULT_OBSERVATIONS
from ros_ppo.sim.arena.world import Arena
from ros_ppo.spec import Array, Arrays
from ros_ppo.task.reward import navigation_verdict


class ArenaEnv(gymnasium.Env[Any, Any]):
    """One robot. Actions are from -1 to 1 over `action.low` to `action.high`, or a choice.

    It gives single frames, which `Environments` stacks.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, settings: Settings | None = None, render_mode: str | None = None) -> None:
        self._settings = settings = settings or Settings()
        self.render_mode = render_mode
        self._observed = settings.enabled_observations
        for name, each in self._observed.items():
            usual = DEFAULT_OBSERVATIONS.get(name)
            if usual is None or usual.type != each.type:
                raise RosPpoError(
                    f"observations.{name}: Arena-v0 has only the default image and goal_distance"
                )
        if len(settings.action.low) != 2 or not settings.arena.goal:
            raise RosPpoError("Arena-v0 needs arena.goal, and a linear and an angular action")
        self.arena = Arena(settings)
        self._action = settings.action.spec()
        self._weights = np.array([getattr(settings.reward, name) for name in REWARD_TERMS])
        self._steps = 0
        self.action_space = (
            spaces.Discrete(self._action.choices[0])
            if self._action.discrete
            else spaces.Box(-1, 1, (2,), np.float32)
        )
        self.observation_space = spaces.Dict(
            {
                name: spaces.Box(0, 255, value.shape, np.uint8)
                if name == "image"
                else spaces.Box(0, 2 * settings.arena.size, value.shape, np.float32)
                for name, value in self._observe().items()
            }
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        if seed is not None or self._np_random is None:
            super().reset(seed=seed)
            self.arena = Arena(self._settings, seed=int(self.np_random.integers(2**63)))
        else:
            self.arena.reset()
        self._steps = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        settings, arena = self._settings, self.arena
        before = float(arena.goal_distances[0])
        arena.step(self._action.to_command(np.ravel(action)), settings.period)
        self._steps += 1
        collided = settings.collision.enabled and bool(arena.collisions[0])
        terms, ending = navigation_verdict(
            settings, before, float(arena.goal_distances[0]), collided
        )
        truncated = ending is None and self._steps >= settings.episode.max_steps
        info = {"is_success": ending == "success", "ending": ending, "reward_terms": terms}
        return self._observe(), float(terms @ self._weights), ending is not None, truncated, info

    def render(self) -> Any:
        return self.arena.frame()

    def _observe(self) -> Arrays:
        observation = {}
        if "goal_distance" in self._observed:
            observation["goal_distance"] = self.arena.goal_distances.astype(np.float32)
        if "image" in self._observed:
            observation["image"] = self._image()
        return observation

    def _image(self) -> Array:
        wanted, image = self._observed["image"], self.arena.frame()
        if image.shape[:2] != (wanted.height, wanted.width):
            image = cv2.resize(image, (wanted.width, wanted.height), interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] if wanted.grayscale else image
