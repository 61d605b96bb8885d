"""Trains in the built-in arena, on this host alone and in a ROS domain of its own."""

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
    "sims",
    "domain_id",
]


def generate_launch_description():
    return launch_description(jobs.demo, ARGUMENTS, simulated=True)
