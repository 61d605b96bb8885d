"""Reinforcement learning for robots, over ROS 2 topics."""

from ros_ppo.errors import RosPpoError
from ros_ppo.registration import register_with_gymnasium

__all__ = ["RosPpoError"]

register_with_gymnasium()
