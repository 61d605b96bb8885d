"""Finds the configuration, launch and world files that ship with the package."""

from pathlib import Path

from ros_ppo.errors import RosPpoError


def shipped(name: str) -> Path:
    """Return the path of a file such as `config/demo.yaml`, in a checkout or an installation."""
    parents = Path(__file__).resolve().parents
    # pip and colcon both put `share/` in a prefix somewhere above the Python package.
    for root in (parents[1], *(parent / "share" / "ros_ppo" for parent in parents)):
        if (root / "package.xml").is_file() and (root / name).exists():
            return root / name
    raise RosPpoError(f"{name} is not among the files installed with ros_ppo")
