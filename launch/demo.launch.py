"""Trains in the built-in arena, on this host alone and in a ROS domain of its own."""

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = jobs.SIMULATION


def generate_launch_description():
    return launch_description(jobs.demo, ARGUMENTS, simulated=True)
