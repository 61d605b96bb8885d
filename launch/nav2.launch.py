"""Runs Nav2 with an exported policy in the controller server's place, all through the guard."""

from functools import partial

from ament_index_python import get_packages_with_prefixes

from ros_ppo.launching import jobs
from ros_ppo.launching.description import launch_description

ARGUMENTS = [*jobs.NAV2]


def generate_launch_description():
    job = partial(jobs.nav2, installed=set(get_packages_with_prefixes()))
    return launch_description(job, ARGUMENTS)
