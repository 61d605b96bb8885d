"""A robot's topics as the Gymnasium environment `ros_ppo:Robot-v0`."""

from ros_ppo.environment.single import RobotEnv
from ros_ppo.environment.vector import RobotVectorEnv

__all__ = ["RobotEnv", "RobotVectorEnv"]
