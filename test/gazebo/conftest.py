import os
import subprocess

import pytest

from ros_ppo.deployment import gazebo_interpreter


@pytest.fixture(scope="session")
def gazebo_python():
    """The interpreter that has Gazebo's bindings. Skips the test if there is none."""
    pytest.importorskip("rclpy")
    from benchmarks.simulator_client import ROOT, use_checkout_gazebo

    named = "ROS_PPO_GAZEBO_PYTHON" in os.environ
    python = use_checkout_gazebo()
    probe = "from ros_ppo.sim.gazebo.transport import find_bindings; find_bindings()"
    # With an interpreter named, as in CI, a broken installation must fail and not skip.
    if subprocess.run([python, "-c", probe], cwd=ROOT, check=named).returncode:
        pytest.skip("Gazebo is not installed: run `make gazebo-env`")
    return python


@pytest.fixture
def gazebo_environment(gazebo_python):
    """For scripts under that interpreter, which must not load this one's ROS libraries."""
    return gazebo_interpreter(os.environ)[1]
