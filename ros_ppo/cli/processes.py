"""Runs nodes as child processes, and stops them all when the job ends."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ros_ppo.deployment import STOP_SIGNALS, NodePlan, replacement_guard
from ros_ppo.errors import RosPpoError

_POLL_SECONDS = 0.1
_EXIT_SECONDS = 60.0  # A learner first finishes its update.
_LAST_STOP_SECONDS = 3.0
_LAST_SAVE_SECONDS = 20.0
_PR_SET_PDEATHSIG = 1
# Nodes that command the robot stop first, so that their final stop command still reaches it.
_STOP_ORDER = (
    ("collector", "policy"),
    ("guard",),
    ("learner", "goal", "ranges", "arena", "gazebo"),
)


def node_command(plan: NodePlan, folder: Path, python: str | None) -> list[str]:
    program = [python or sys.executable, "-m", "ros_ppo", plan.executable]
    return [*program, *node_arguments(plan, folder)]


def node_arguments(plan: NodePlan, folder: Path) -> list[str]:
    parameters = str(plan.write_parameters(folder))
    return ["--ros-args", "--params-file", parameters, "-r", f"__ns:={plan.namespace}"]


def run_nodes(
    plans: Sequence[NodePlan],
    environment: Mapping[str, str] = os.environ,
    watch: Callable[[], None] = lambda: None,
) -> None:
    """Run until the learner or the policy is done, calling `watch` meanwhile.

    Raises `RosPpoError` if a node fails, and `KeyboardInterrupt` on SIGINT, SIGTERM or SIGHUP.
    """
    signals: list[int] = []
    with (
        _handling(STOP_SIGNALS, lambda number, _: signals.append(number)),
        tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder,
    ):
        group = NodeGroup(Path(folder), environment)
        try:
            for plan in plans:
                group.start(plan)
            while not (signals or group.finished()):
                watch()
                time.sleep(_POLL_SECONDS)
        finally:
            group.stop()
    watch()
    if signals:
        raise KeyboardInterrupt


def interrupt_on_signals() -> AbstractContextManager[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that this process saves its work."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    taken = [each for each in STOP_SIGNALS if not (under_nohup and each == signal.SIGHUP)]
    return _handling(taken, signal.default_int_handler)


@contextmanager
def _handling(signals: Sequence[int], handler: Callable[..., object]) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, restored in previous.items():
            signal.signal(number, restored)


class NodeGroup:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = folder, environment
        self._running: list[tuple[NodePlan, subprocess.Popen[bytes]]] = []
        self._first_exit: float | None = None

    def start(self, plan: NodePlan) -> None:
        python, environment = plan.interpreter(self._environment)
        environment.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{name}] {message}")
        try:
            process = subprocess.Popen(
                node_command(plan, self._folder, python),
                env=environment,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Only this process gets Ctrl-C, and stops nodes in order.
                preexec_fn=_end_with_parent,
            )
        except OSError as error:
            raise RosPpoError(f"cannot start the {plan.executable} node: {error}") from None
        self._running.append((plan, process))

    def ended(self) -> str | None:
        """Return the name of a node that has ended, if one has."""
        return next((plan.executable for plan, p in self._running if p.poll() is not None), None)

    def finished(self) -> bool:
        """Return whether the job is done. Raises if a node has ended unexpectedly."""
        ended = [(plan, _status(p)) for plan, p in self._running if p.poll() is not None]
        if any(plan.executable in ("learner", "policy") and not code for plan, code in ended):
            return True
        for plan, code in ended:
            if plan.executable == "guard" and code < 0:
                self.start(replacement_guard(plan))
                time.sleep(_LAST_STOP_SECONDS)
            if code:
                cause = signal.Signals(-code).name if code < 0 else f"status {code}"
                raise RosPpoError(f"the {plan.executable} node ended with {cause}")
        if ended:  # At the end of a run, the other nodes exit just before the learner.
            self._first_exit = self._first_exit or time.monotonic()
            waited = time.monotonic() - self._first_exit
            if not any(plan.executable in ("learner", "policy") for plan, _ in self._running):
                return waited > _LAST_STOP_SECONDS
            if waited > _LAST_SAVE_SECONDS:
                raise RosPpoError(f"the {ended[0][0].executable} node was stopped")
        return False

    def stop(self) -> None:
        for executables in _STOP_ORDER:
            self._stop(executables)

    def _stop(self, executables: Sequence[str]) -> None:
        processes = [process for plan, process in self._running if plan.executable in executables]
        for process in processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for process in processes:
            try:
                process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _status(process: subprocess.Popen[bytes]) -> int:
    """Count SIGALRM as success: it ends a node that has done its work, and then hangs."""
    return 0 if process.returncode == -signal.SIGALRM else process.returncode


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
