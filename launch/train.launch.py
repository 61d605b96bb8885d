"""Trains on a robot or simulator that is already running; in real time, through the guard."""

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = [
    "params_file",
    "namespace",
    "use_sim_time",
    "run_dir",
    "total_steps",
    "seed",
    "algorithm",
    "goal",
    "only",
]


def generate_launch_description():
    return launch_description(jobs.train, ARGUMENTS)
