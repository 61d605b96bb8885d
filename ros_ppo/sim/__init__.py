"""Simulators. Importing this registers the arena with Gymnasium as `ros_ppo.sim:Arena-v0`."""

import contextlib

with contextlib.suppress(ImportError):  # The simulators' nodes run without Gymnasium.
    import gymnasium

    gymnasium.register(
        "Arena-v0",
        entry_point="ros_ppo.sim.arena.env:ArenaEnv",
        vector_entry_point="ros_ppo.sim.arena.env:ArenaVectorEnv",
    )
