"""Keeps a simulation away from real robots: on this host, in a ROS domain of its own."""

from __future__ import annotations

import atexit
import os
import random
import shutil
import socket
import tempfile
from collections.abc import Mapping

from ros_ppo.errors import RosPpoError

# Variables with these prefixes can make the middleware reach other hosts, at any discovery range.
_REMOTE_PREFIXES = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS2_EASY_MODE",
    "FASTRTPS_",
    "FASTDDS_",
    "CYCLONEDDS_",
    "ZENOH_",
    "GZ_RELAY",
)
_LOCAL_ONLY = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "GZ_IP": "127.0.0.1",
    # Fast DDS reads a profiles file in the working folder. Its manual and its code give
    # different names for the variable that prevents this, so both are set.
    "SKIP_DEFAULT_XML": "1",
    "SKIP_DEFAULT_XML_FILE": "1",
}
# These obey the discovery range. Others, such as Zenoh, reach whatever their router reaches.
_LOCAL_RMWS = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
_HIGHEST_DOMAIN = 232
_DOMAINS = range(40, 101)  # Higher ones overlap Linux's ephemeral ports.
_claims: dict[int, socket.socket] = {}


def simulation_environment(domain: int | None = None) -> dict[str, str]:
    """Return this process's environment, made safe for simulated nodes."""
    if not 0 <= (domain or 0) <= _HIGHEST_DOMAIN:
        raise RosPpoError(f"the ROS domain is {domain}: it must be from 0 to {_HIGHEST_DOMAIN}")
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(_REMOTE_PREFIXES)
    } | _LOCAL_ONLY
    environment["ROS_DOMAIN_ID"] = str(_claim_domain() if domain is None else domain)
    if (environment.get("RMW_IMPLEMENTATION") or _LOCAL_RMWS[0]) not in _LOCAL_RMWS:
        environment["RMW_IMPLEMENTATION"] = _LOCAL_RMWS[0]
    # Keep emergency stops in a temporary folder, so that the next simulation does not inherit them.
    environment["ROS_PPO_STOPS_DIR"] = tempfile.mkdtemp(prefix="ros_ppo-stops-")
    atexit.register(shutil.rmtree, environment["ROS_PPO_STOPS_DIR"], ignore_errors=True)
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment


def release_domain(environment: Mapping[str, str]) -> None:
    """Release a simulation's domain and delete its stops folder. Its nodes must have ended."""
    _claims.pop(int(environment["ROS_DOMAIN_ID"])).close()
    shutil.rmtree(environment["ROS_PPO_STOPS_DIR"], ignore_errors=True)


def how_to_join(environment: Mapping[str, str]) -> str:
    names = (
        "ROS_DOMAIN_ID",
        "ROS_AUTOMATIC_DISCOVERY_RANGE",
        "ROS_LOCALHOST_ONLY",
        "RMW_IMPLEMENTATION",
    )
    exports = " ".join(f"{name}={environment[name]}" for name in names if name in environment)
    return f"The simulation stays on this host. To connect from another shell: export {exports}"


def _claim_domain() -> int:
    """Choose a domain that no node on this host uses, and reserve it until release or exit."""
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0ros_ppo.domain.{domain}")
            for participant in range(8):  # The discovery ports that the RTPS standard gives.
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.bind(("", 7410 + 250 * domain + 2 * participant))
        except OSError:
            claim.close()
            continue
        _claims[domain] = claim
        return domain
    raise RosPpoError("every ROS domain is in use on this host: stop other simulations")
