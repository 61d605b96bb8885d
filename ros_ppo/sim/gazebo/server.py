"""Starts Gazebo's processes, and makes sure that they end when this process does."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ros_ppo.errors import RosPpoError

INSTALL_HINT = "run `make gazebo-env`, or install Gazebo with its Python bindings"
# The stdin pipe closes when this process ends, even by SIGKILL. The shell then kills its group.
_WITH_WATCHDOG = 'exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'
_LOG_TAIL_BYTES = 20_000
_FEW_CORES = 2


class GazeboServer:
    """A paused server. It sets `GZ_PARTITION`, so create it before any transport node."""

    def __init__(self, world: Path, *, gui: bool = False) -> None:
        if not world.is_file():
            raise RosPpoError(f"gazebo.world: there is no file {world}")
        os.environ["GZ_PARTITION"] = self.partition = f"ros_ppo_{secrets.token_hex(4)}"
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        self._environment = _environment()
        if not shutil.which("gz", path=self._environment["PATH"]):
            raise RosPpoError(f"Gazebo's `gz` command is not on the PATH: {INSTALL_HINT}")
        if gui and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise RosPpoError("gazebo.gui is true, but there is no display")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `close`)
        self._processes = [self._start("-s", "--headless-rendering", str(world.resolve()))]
        if gui:
            self._processes.append(self._start("-g"))

    def check(self) -> None:
        """Raise if the server has ended. Closing the GUI is not an error."""
        if (status := self._processes[0].poll()) is not None:
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise RosPpoError(f"the Gazebo server ended with {how}{self.log_error()}")

    def log_error(self) -> str:
        """Return the first error near the end of Gazebo's log, to append to an error message."""
        start = max(os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES, 0)
        text = os.pread(self._log.fileno(), _LOG_TAIL_BYTES, start).decode(errors="replace")
        lines = re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()
        errors = [line for line in lines if re.search(r"\[(Err|error)\]|Error Code|what\(\)", line)]
        return f" (its log says: {errors[0].strip()})" if errors else ""

    def close(self) -> None:
        for process in self._processes:
            # It has nothing to save, and a stalled server would ignore a gentler signal.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        self._processes.clear()
        self._log.close()

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WITH_WATCHDOG, "gz", "gz", "sim", *arguments],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=self._environment,
            start_new_session=True,
        )


def _environment() -> dict[str, str]:
    # The server embeds Python, which the rclpy wheels would otherwise restart.
    environment = {"PATH": os.defpath, **os.environ, "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1"}
    if len(os.sched_getaffinity(0)) <= _FEW_CORES:
        # With no core to spare, Mesa's software renderer is quicker without its worker threads.
        environment.setdefault("LP_NUM_THREADS", "0")
    prefix = Path(sys.prefix)
    if (prefix / "conda-meta").is_dir() and (prefix / "bin" / "gz").exists():
        # What activating that conda environment would set.
        environment.update(
            PATH=f"{prefix / 'bin'}{os.pathsep}{environment['PATH']}",
            CONDA_PREFIX=str(prefix),
            OGRE_RESOURCE_PATH=str(prefix / "lib" / "OGRE"),
            OGRE2_RESOURCE_PATH=str(prefix / "lib" / "OGRE-Next"),
        )
    return environment
