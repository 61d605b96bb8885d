"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347)."""

from ros_ppo.algorithms.ppo.algorithm import PPO

__all__ = ["PPO"]
