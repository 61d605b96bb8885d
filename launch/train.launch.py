"""Trains on a robot or simulator that is already running; in real time, through the guard."""

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = [*jobs.TRAINING, "only"]


def generate_launch_description():
    return launch_description(jobs.train, ARGUMENTS)
