"""Learning rules: a batch goes in, and an update and its statistics come out."""

from ros_ppo.algorithms.ppo import PPO
from ros_ppo.algorithms.state import NonFiniteUpdateError
from ros_ppo.algorithms.td7 import TD7

__all__ = ["PPO", "TD7", "NonFiniteUpdateError"]
