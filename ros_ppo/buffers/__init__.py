"""Experience in NumPy arrays. Only drawing minibatches or samples imports torch."""

from ros_ppo.buffers.advantages import gae
from ros_ppo.buffers.minibatches import Minibatch, critic_minibatches, minibatches
from ros_ppo.buffers.replay import ReplayBuffer, ReplaySample
from ros_ppo.buffers.rollout import Rollout, RolloutBuffer

__all__ = [
    "Minibatch",
    "ReplayBuffer",
    "ReplaySample",
    "Rollout",
    "RolloutBuffer",
    "critic_minibatches",
    "gae",
    "minibatches",
]
