"""The executables behind `ros2 run ros_ppo NODE`."""

import sys
from pathlib import Path

from ros_ppo.cli.main import main


def run_node() -> int:
    """Run the node that this executable is named after."""
    return main([Path(sys.argv[0]).name, *sys.argv[1:]])
