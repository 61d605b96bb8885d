"""The process that `Robot-v0` starts for each robot: the bridge node, its guard and others.

It is a separate process, so it can stop the robot even if the caller's Python hangs or exits.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from ros_ppo.cli.processes import NodeGroup, node_arguments
from ros_ppo.deployment import NodePlan
from ros_ppo.errors import RosPpoError
from ros_ppo.settings.parameters import from_parameters
from ros_ppo.wire import calls

_STOP_BASE_SECONDS = 2.0  # After the guard dies, the node runs this long to stop the base itself.


def main(descriptor: int) -> int:
    connection = Connection(descriptor)
    order, _ = calls.receive(connection)
    own, *others = (
        NodePlan(name, namespace, from_parameters(parameters), use_sim_time)
        for name, namespace, parameters, use_sim_time in order["nodes"]
    )
    with tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder:
        group = NodeGroup(Path(folder), os.environ)
        try:
            for plan in others:
                group.start(plan)
            return _serve(connection, order["timeout"], node_arguments(own, Path(folder)), group)
        except (RosPpoError, ModuleNotFoundError) as error:
            _send_error(connection, error)
            return 1
        finally:
            group.stop()


def _serve(connection: Connection, timeout: float, arguments: list[str], group: NodeGroup) -> int:
    from ros_ppo.nodes.bridge import Bridge
    from ros_ppo.nodes.runtime import Every, run

    class Supervising(Bridge):
        check, all_alive_at = Every(0.1), time.monotonic()

        def tick(self) -> float:
            if self.check.due():
                if not (ended := group.ended()):
                    self.all_alive_at = time.monotonic()
                elif time.monotonic() - self.all_alive_at > _STOP_BASE_SECONDS:
                    raise RosPpoError(f"the {ended} node has ended")
            return super().tick()

    return run(
        lambda: Supervising(connection, timeout), arguments, lambda e: _send_error(connection, e)
    )


def _send_error(connection: Connection, error: Exception) -> None:
    with contextlib.suppress(OSError):
        calls.send(connection, {"error": str(error)})


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
