"""What every node shares: its settings, its loop and a clean exit."""

from __future__ import annotations

import contextlib
import logging
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from std_srvs.srv import Trigger

from ros_ppo.deployment import STOP_SIGNALS
from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.arguments import NodeArguments
from ros_ppo.nodes.channel import Inlet
from ros_ppo.runs.resume import with_run
from ros_ppo.settings.parameters import (
    MARKERS,
    allowed_values,
    declared_by_ros,
    describe,
    from_parameters,
    uses_sim_time,
    with_changes,
)
from ros_ppo.settings.stored import stored_form
from ros_ppo.wire.messages import Message, Status

try:  # A tenth of the cost for each message. Humble lacks it.
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:
    from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore[assignment]

# Python handles signals only between waits, so this bounds the delay of a stop.
_LONGEST_WAIT = 0.05
_REPEAT_WAITING_SECONDS = 10.0
_FROZEN_SECONDS = 1.0
_TEARDOWN_SECONDS = 10


class BaseNode(Node):
    """A node whose work is done in `tick`, which runs after every callback."""

    tunable: tuple[str, ...] = ()
    trains = False  # If true, the node also takes the settings of the run that it resumes.
    arguments = NodeArguments()  # The process's command line. `run` sets it.

    def __init__(self, name: str) -> None:
        layers, full_name = self.arguments.layers(name)
        own = (with_run(layers, full_name) if self.trains else layers).parameters(full_name)
        for_ros = {name: value for name, value in own.items() if declared_by_ros(name)}
        self.use_sim_time = uses_sim_time(own)
        # A learner keeps wall time, since each /clock message would take the GIL from an update.
        for_ros["use_sim_time"] = self.use_sim_time and not self.trains
        super().__init__(
            name,
            parameter_overrides=[Parameter(name, value=value) for name, value in for_ros.items()],
            automatically_declare_parameters_from_overrides=True,
        )
        self.done = False
        self.companions: list[Node] = []  # Other nodes that run in this process.
        self.settings = from_parameters(own)
        values = stored_form(self.settings)
        for name in values.keys() & MARKERS:  # `ros2 param dump` then writes a file like a run's.
            self.declare_parameter(name, values[name], ParameterDescriptor(read_only=True))
        for name, field in describe(values).items():
            descriptor = ParameterDescriptor(
                description=field.description or "",
                additional_constraints=allowed_values(field),
                dynamic_typing=True,
            )
            value = "" if values[name] == [] else values[name]
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_set)
        self._diagnostics: Any = None
        self._waiting: tuple[str | None, float] = (None, 0.0)
        logging.getLogger("ros_ppo").handlers = [_RosLogHandler(self.get_logger())]
        logging.getLogger("ros_ppo").setLevel(logging.INFO)
        logging.getLogger("ros_ppo").propagate = False

    def now(self) -> float:
        """Return the node's clock, in seconds."""
        return self.get_clock().now().nanoseconds * 1e-9

    @staticmethod
    def stamp(seconds: float) -> Any:
        return Time(seconds=seconds).to_msg()

    def tick(self) -> float:
        """Do what is due, and return the most seconds that may pass before the next call."""
        return _LONGEST_WAIT

    def tune(self, changes: dict[str, Any]) -> None:
        """Take valid new values of `tunable` parameters."""

    def close(self) -> None:
        """Runs last, however the node ends, while it can still publish."""

    def exit_with_run(self) -> None:
        def on_status(_run: str, _sender: str, status: Message) -> None:
            self.done |= isinstance(status, Status) and status.finished

        if self.settings.exit_with_run:
            Inlet(self, "status", on_status, Counter())

    def offer(self, service: str, action: Callable[[], str]) -> None:
        """Offer a `Trigger` service. The action returns the reply's text, or raises."""

        def respond(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = True, action()
            except RosPpoError as error:
                response.success, response.message = False, str(error)
            return response

        self.create_service(Trigger, service, respond)

    def report(self, waiting_for: str | None, figures: dict[str, Any]) -> None:
        """Publish `/diagnostics`, and log what the node is waiting for. Call it each second."""
        last, next_log = self._waiting
        if waiting_for != last:  # Log only waits that last until the next call.
            self._waiting = (waiting_for, 0.0)
        elif waiting_for and time.monotonic() >= next_log:
            self.get_logger().info(f"waiting for {waiting_for}")
            self._waiting = (waiting_for, time.monotonic() + _REPEAT_WAITING_SECONDS)
        if self._diagnostics is None:
            self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        status = DiagnosticStatus(
            name=f"ros_ppo: {self.get_fully_qualified_name()}",
            level=DiagnosticStatus.WARN if waiting_for else DiagnosticStatus.OK,
            message=f"waiting for {waiting_for}" if waiting_for else "running",
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.stamp(self.now())
        self._diagnostics.publish(message)

    @staticmethod
    def wait_for_delivery(publisher: Any) -> None:
        publisher.wait_for_all_acked(Duration(seconds=1))

    def _on_set(self, parameters: Sequence[Any]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters}
        try:
            for name in changes.keys() - self.tunable:
                live = ", ".join(self.tunable) or "none"
                raise RosPpoError(
                    f"{name} is fixed while the node runs: change the parameter file and restart "
                    f"(this node's live parameters: {live})"
                )
            self.settings = with_changes(self.settings, changes)
            self.tune(changes)
        except RosPpoError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


class Every:
    """Is `due` once in each interval of wall time, which goes on when a simulated clock stops."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._next = seconds, 0.0

    def due(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next = now + self._seconds
        return True


class ClockWatch:
    """Uses wall time to detect that a simulated clock has stopped."""

    def __init__(self) -> None:
        self._last, self._moved = 0.0, time.monotonic()

    def frozen(self, now: float) -> bool:
        if now != self._last:
            self._last, self._moved = now, time.monotonic()
        return time.monotonic() - self._moved > _FROZEN_SECONDS


class _RosLogHandler(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line.
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def run(
    node_class: Callable[[], BaseNode],
    argv: Sequence[str] | None = None,
    on_error: Callable[[RosPpoError], None] = lambda error: print(
        f"error: {error}", file=sys.stderr
    ),
) -> int:
    """Run a node until it is done or signalled, and return the exit status.

    The process must then exit. If it hangs after the node has closed well, SIGALRM ends it.
    """
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        _init(argv)
        node = node_class()
        executor = Executor()
        for each in (node, *node.companions):
            executor.add_node(each)
        try:
            while not (signals or node.done):
                wait = node.tick()
                executor.spin_once(timeout_sec=min(max(wait, 0.0), _LONGEST_WAIT))
        finally:
            node.close()
            if sys.exc_info()[0] is None:  # No handler is set, so this needs no GIL.
                signal.alarm(_TEARDOWN_SECONDS)
            executor.shutdown()
            for each in (node, *node.companions):
                each.destroy_node()
    except RosPpoError as error:
        on_error(error)
        return 1
    finally:
        BaseNode.arguments = NodeArguments()
        with contextlib.suppress(Exception):
            rclpy.try_shutdown()
        # Python drops its handlers as it exits, and a late signal would turn that into a failure.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return 0


def _init(argv: Sequence[str] | None) -> None:
    BaseNode.arguments = NodeArguments.parse(sys.argv[1:] if argv is None else argv)
    arguments = [sys.argv[0], *BaseNode.arguments.for_ros]
    try:
        # rclpy's own handlers would close the context before the last zero command is sent.
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise RosPpoError(" ".join(str(error).split())) from None
