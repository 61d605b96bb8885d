"""Simulators. Importing this registers the arena with Gymnasium as `ros_ppo.sim:Arena-v0`."""

import sys

# `gymnasium.make("ros_ppo.sim:Arena-v0")` has Gymnasium loaded by the time it imports this; a node
# does not, and is spared the wait. Importing `arena_env` registers it in any case.
if "gymnasium" in sys.modules:
    from ros_ppo.sim import arena_env  # noqa: F401
