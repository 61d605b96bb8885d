"""Trains in Gazebo, on this host alone and in a ROS domain of its own."""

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
    "gui",
    "world",
]


def generate_launch_description():
    return launch_description(jobs.gazebo, ARGUMENTS, simulated=True)
