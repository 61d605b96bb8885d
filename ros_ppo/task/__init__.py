"""From messages, live or recorded, to observations, rewards and episodes."""

from ros_ppo.task.custom import Transition, Verdict

__all__ = ["Transition", "Verdict"]
