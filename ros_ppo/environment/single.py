"""One robot as a Gymnasium environment."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from ros_ppo.environment.remote import Step
from ros_ppo.environment.robots import RobotGroup
from ros_ppo.spec import Arrays


class RobotEnv(gymnasium.Env[Any, Any]):
    """Observations are a `Dict` under their own names, and actions are in the robot's units.

    In real time, if the caller waits too long between steps, the action is not sent. That step
    returns `truncated`, the previous observation, no reward and the `ending` "interrupted".
    `timeout` is the seconds allowed for finding the robot.
    """

    def __init__(
        self,
        params_file: str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        namespace: str = "",
        simulator: str | None = None,
        timeout: float = 60.0,
        render_mode: None = None,
    ) -> None:
        self._group = RobotGroup([namespace], params_file, overrides, simulator, timeout)
        (self._robot,) = self._group.robots
        self.settings = self._robot.settings
        self.action_space = self._robot.action_space()
        self.observation_space = self._robot.observation_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        self._robot.begin_reset()
        observation = self._robot.first_observation(wait=True)
        assert observation is not None
        return observation, {}

    def step(self, action: Any) -> Step:
        self._robot.begin_step(self._robot.command_for(action))
        return self._robot.finish_step()

    def close(self) -> None:
        self._group.close()
