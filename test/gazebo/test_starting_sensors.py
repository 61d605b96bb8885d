"""Gazebo deadlocks if it is stepped just as a sensor starts: see `World.settle`."""

import shutil
import subprocess
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from benchmarks.simulator_client import ROOT  # noqa: E402

DRIVE = """
import contextlib, os, sys
from ros_ppo.settings import Settings
from ros_ppo.sim.gazebo.simulation import Gazebo
world, os.environ["LD_PRELOAD"] = sys.argv[1:]
settings = Settings(control={"mode": "lockstep"}, gazebo={"world": world})
with contextlib.closing(Gazebo(settings)) as gazebo:
    for wanted in (False, True, False, True):
        gazebo.want_scan(wanted)
        print([gazebo.step((0.0, 1.0)) for _ in range(4)][-1].scan is not None)
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_late_render_thread_does_not_stall_the_server(
    gazebo_python, gazebo_environment, tmp_path
):
    source, library = Path(__file__).with_name("late_wakeups.c"), tmp_path / "late_wakeups.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    # With 1 ms steps a period lasts long enough for the late render to begin within it.
    text = (ROOT / "worlds" / "room.sdf").read_text()
    (world := tmp_path / "room.sdf").write_text(text.replace("size>0.02<", "size>0.001<"))
    command = [gazebo_python, "-c", DRIVE, world, library]
    done = subprocess.run(
        command, cwd=ROOT, env=gazebo_environment, capture_output=True, text=True, timeout=240
    )
    assert done.stdout.split() == ["False", "True", "False", "True"], done.stderr
