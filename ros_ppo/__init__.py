"""Reinforcement learning for robots, over ROS 2 topics."""

from ros_ppo.errors import RosPpoError

__all__ = ["RosPpoError"]
