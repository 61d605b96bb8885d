"""Runs the actor and fills rollout segments, with no torch."""

from ros_ppo.acting.actor import Actor

__all__ = ["Actor"]
