import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def gazebo_python():
    """The interpreter that has Gazebo's bindings. Skips the test if there is none."""
    pytest.importorskip("rclpy")
    from benchmarks.simulator_client import ROOT, use_checkout_gazebo

    named = "ROS_PPO_GAZEBO_PYTHON" in os.environ
    python = use_checkout_gazebo()
    probe = "from ros_ppo.sim.gazebo_transport import find_bindings; find_bindings()"
    # With an interpreter named, as in CI, a broken installation must fail and not skip.
    if subprocess.run([python, "-c", probe], cwd=ROOT, check=named).returncode:
        pytest.skip("Gazebo is not installed: run `make gazebo-env`")
    return python
