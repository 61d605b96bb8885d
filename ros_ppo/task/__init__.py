"""Rewards, endings and the episode state machines."""

from ros_ppo.task.custom import Transition, Verdict

__all__ = ["Transition", "Verdict"]
