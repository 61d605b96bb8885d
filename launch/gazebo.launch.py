"""Trains in Gazebo, on this host alone and in a ROS domain of its own."""

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = [*jobs.SIMULATION, "gui", "world"]


def generate_launch_description():
    return launch_description(jobs.gazebo, ARGUMENTS, simulated=True)
