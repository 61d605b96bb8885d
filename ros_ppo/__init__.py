"""Reinforcement learning for robots, over ROS 2 topics."""

import contextlib
import os

from ros_ppo.errors import RosPpoError

__all__ = ["RosPpoError"]

# Idle BLAS threads spin, and take cores from the other nodes. NumPy reads this on import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

with contextlib.suppress(ImportError):  # The nodes on a robot run without Gymnasium.
    import gymnasium

    gymnasium.register(
        "Robot-v0",
        entry_point="ros_ppo.environment:RobotEnv",
        vector_entry_point="ros_ppo.environment:RobotVectorEnv",
        nondeterministic=True,
    )
