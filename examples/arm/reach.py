"""The arm's own term of the reward. Progress and success come from `distance.topic`."""

from ros_ppo.task import Transition


def reward(step: Transition) -> float:
    """Prefer small moves."""
    return -float(step.command @ step.command)
