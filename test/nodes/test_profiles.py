"""Fast DDS only logs an error in a profile, and goes on without it."""

import subprocess
import sys

import pytest

pytest.importorskip("rclpy")
import rclpy.node

from ros_ppo.isolation import simulation_environment
from ros_ppo.resources import shipped

# Kilted, the first with Fast DDS 3, is also the first whose nodes are context managers.
WIFI = "fastdds_wifi.xml" if hasattr(rclpy.node.Node, "__enter__") else "fastdds2_wifi.xml"


def complaints(text, folder):
    # Parsed but not applied, since the Wi-Fi profile would reach beyond this host.
    (path := folder / "profile.xml").write_text(text.replace(' is_default_profile="true"', ""))
    environment = {**simulation_environment(), "FASTRTPS_DEFAULT_PROFILES_FILE": str(path)}
    command = [sys.executable, "-c", "import rclpy; rclpy.init(); rclpy.create_node('reader')"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return (result.stdout + result.stderr).count("XMLPARSER")


@pytest.mark.parametrize("name", ["fastdds_large_images.xml", WIFI])
def test_this_fast_dds_reads_the_profile(name, tmp_path):
    text = shipped(f"config/{name}").read_text()
    assert not complaints(text, tmp_path)
    assert complaints(text.replace("transport_id", "transport_name"), tmp_path)
