"""Observations, rewards and endings, from readings, for any number of robots at once."""

from ros_ppo.task.custom import Transition, Verdict

__all__ = ["Transition", "Verdict"]
