import os
import subprocess
import sys
from pathlib import Path

import pytest

from ros_ppo.isolation import release_domain, simulation_environment


def test_a_domain_is_held_until_released_and_can_then_be_taken_again():
    held = simulation_environment()
    for _ in range(200):  # More than there are domains.
        other = simulation_environment()
        assert other["ROS_DOMAIN_ID"] != held["ROS_DOMAIN_ID"]
        release_domain(other)
    release_domain(held)


def test_releasing_a_domain_deletes_its_stops_folder():
    environment = simulation_environment()
    folder = Path(environment["ROS_PPO_STOPS_DIR"])
    (folder / "domain-7.estop").write_text("")
    release_domain(environment)
    assert not folder.exists()


WAYS_OUT = {
    "FASTDDS_ENVIRONMENT_FILE": "robot.json",
    "FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA",
    "ROS2_EASY_MODE": "127.0.0.1",
    "ZENOH_SESSION_CONFIG_URI": "robot.json5",
    "GZ_RELAY": "127.0.0.1",
}


def test_isolate_runs_a_command_with_no_way_out_of_the_host():
    shell = {**os.environ, **WAYS_OUT, "ROS_DOMAIN_ID": "7", "RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}
    command = [sys.executable, "-m", "ros_ppo", "isolate", "env"]
    lines = subprocess.check_output(command, env=shell, text=True).splitlines()
    inside = dict(line.split("=", 1) for line in lines if "=" in line)
    assert not inside.keys() & WAYS_OUT.keys() and inside["ROS_DOMAIN_ID"] != "7"
    assert inside["RMW_IMPLEMENTATION"] == "rmw_fastrtps_cpp"
    assert inside["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_a_profiles_file_in_the_working_folder_is_not_read(tmp_path):
    pytest.importorskip("rclpy")
    for name in ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"):
        (tmp_path / name).write_text("<profiles><damaged/></profiles>")
    command = [sys.executable, "-c", "import rclpy; rclpy.init(); rclpy.create_node('probe')"]

    def complains(environment):
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)
        return b"XMLPARSER" in done.stdout + done.stderr

    isolated = simulation_environment()
    assert complains({k: v for k, v in isolated.items() if not k.startswith("SKIP_")})
    assert not complains(isolated)
    release_domain(isolated)
