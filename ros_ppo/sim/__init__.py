"""Simulators. Importing this registers the arena with Gymnasium as `ros_ppo.sim:Arena-v0`."""

import contextlib
from typing import Protocol

from ros_ppo.experience import Outcome
from ros_ppo.spec import Array, Arrays, Spec

with contextlib.suppress(ImportError):  # The simulators' nodes run without Gymnasium.
    import gymnasium

    gymnasium.register(
        "Arena-v0",
        entry_point="ros_ppo.sim.arena.env:ArenaEnv",
        vector_entry_point="ros_ppo.sim.arena.env:ArenaVectorEnv",
    )


class Simulator(Protocol):
    """Copies of a task, stepped in this process. Each starts again by itself."""

    spec: Spec
    streams: int
    action_mask: Array | None
    defines_success: bool

    @property
    def observation(self) -> Arrays: ...

    def step(self, commands: Array) -> Outcome: ...

    def close(self) -> None: ...
