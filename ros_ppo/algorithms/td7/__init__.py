"""TD7 (Fujimoto et al. 2023, arXiv:2306.02451)."""

from ros_ppo.algorithms.td7.algorithm import TD7

__all__ = ["TD7"]
