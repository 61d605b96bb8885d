"""Drives a robot with an exported policy; in real time, through the guard. Needs no torch."""

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = [*jobs.COMMON, "model", "map"]


def generate_launch_description():
    return launch_description(jobs.deploy, ARGUMENTS)
