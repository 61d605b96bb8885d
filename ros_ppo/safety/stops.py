"""Stops that stay in force after a node restarts."""

from __future__ import annotations

import contextlib
import logging
import os
from pathlib import Path

from ros_ppo.errors import RosPpoError

_log = logging.getLogger(__name__)


class RememberedStop:
    """A stop is in force while its file exists. The nodes of one robot on one host share it.

    `name` is the full name of the topic or service that requests the stop.
    """

    def __init__(self, domain: int, name: str) -> None:
        self.path = _folder() / f"domain-{domain}{name.replace('/', '.')}"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not os.access(self.path.parent, os.W_OK):
                raise PermissionError("it is not writable")
        except OSError as error:
            raise RosPpoError(
                f"cannot remember stops in {self.path.parent} ({error}): set ROS_HOME"
            ) from None
        self.stopped, self.source = self.path.exists(), ""
        with contextlib.suppress(OSError, ValueError):
            self.source = self.path.read_text()

    def stop(self, source: str = "") -> None:
        """Record a stop. `source` identifies who requested it, if that is known."""
        if self.stopped and source in ("", self.source):
            return
        self.stopped, self.source = True, source
        try:
            self.path.write_text(source)
        except OSError as error:  # The robot must still stop.
            _log.warning("a restart would forget this stop: %s", error)

    def release(self) -> None:
        self.stopped, self.source = False, ""
        self.path.unlink(missing_ok=True)


def _folder() -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return Path(os.environ.get("ROS_PPO_STOPS_DIR") or home / "ros_ppo" / "stops")
