"""Drives one robot in Gazebo: in exact steps, or with the world running freely."""

from __future__ import annotations

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ros_ppo.errors import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.settings import Settings
from ros_ppo.sim.gazebo.building import is_shipped_robot, write_world
from ros_ppo.sim.gazebo.chassis import moves_sideways
from ros_ppo.sim.gazebo.layouts import Layouts
from ros_ppo.sim.gazebo.sensors import RobotSensors
from ros_ppo.sim.gazebo.server import GazeboServer
from ros_ppo.sim.gazebo.transport import Stream, Transport, find_bindings
from ros_ppo.sim.gazebo.world import START_TIMEOUTS, World
from ros_ppo.sim.readings import NANOSECONDS, Reading

# Gazebo loops at its step rate even while paused, so with no limit it would take a whole core.
_STEPS_PER_SECOND = 2000
_WARM_UP_SECONDS = 1.0
_RESET_PERIODS = 100
_RESTING_SPEED, _RESTING_TURN = 0.01, 0.05  # m/s and rad/s
_IN_PLACE = 0.05  # Metres.
_CLOCK_RATE = 200
_SCANNER_START_STEPS = 2  # The step with a scanner's first scan, and the next step.


class Gazebo:
    """`drive(command)` replaces Gazebo's command topic. `time` is in simulated nanoseconds.

    A command is the forward speed, any sideways speed, and the turn rate.
    """

    def __init__(
        self,
        settings: Settings,
        seed: int = 0,
        drive: Callable[[Sequence[float]], None] | None = None,
    ) -> None:
        self._settings, self._lockstep = settings.gazebo, settings.lockstep
        # `gazebo.camera_topic` may be a depth camera too.
        kinds = [
            "image" if k == "camera/image_raw" else v for k, v in settings.camera_topics.items()
        ]
        # Gazebo renders only subscribed sensors. In a room, a camera must time the steps even if
        # the robot reads none.
        has_lead = "depth" in kinds or (settings.map and not settings.gazebo.world)
        unused = {
            "depth_topic": "depth" not in kinds,
            "camera_topic": has_lead and "image" not in kinds,
        }
        self._settings = self._settings.model_copy(update={k: "" for k, v in unused.items() if v})
        self._period = round(settings.period * NANOSECONDS)
        self._sideways = moves_sideways(settings)
        self._layouts = Layouts(settings, seed)
        self.guidance, self.see = self._layouts.topics, self._layouts.see
        self._base_connected: Callable[[], bool] = lambda: True
        self._polled, self._silence = time.monotonic(), 0.0
        self._last_report: object = None
        self._unsettled_steps = _SCANNER_START_STEPS  # The first sensor has only just started.
        self.time = 0
        self.server: GazeboServer | None = None
        self.release = find_bindings()[0]
        with contextlib.ExitStack() as stack:
            if self._settings.start_server:
                world = self._world_file(settings, stack)
                self.server = GazeboServer(world, gui=self._settings.gui)
                stack.callback(self.server.close)
            self._transport = Transport(self.check_server)
            stack.callback(self._transport.close)
            self.drive = drive or self._command_topic()
            self._connect()
            self.close = stack.pop_all().close

    def want_scan(self, wanted: bool) -> None:
        scanned = self._sensors.scanner
        self._sensors.want_scan(wanted or self._layouts.plans_by_scanner)
        if self._sensors.scanner and not scanned:
            self._unsettled_steps = _SCANNER_START_STEPS

    def step(self, command: Sequence[float]) -> Reading:
        """Return the reading after one control period under the command."""
        # The server handles the command and the request to step in the order that they are sent.
        self.drive(command)
        return self._layouts.guided(self._next_reading(), self.time)

    def reset(self) -> Reading:
        """Move the robot, goal and obstacles to random places. This takes a period or more."""
        places = self._layouts.draw()
        start = places[self._settings.robot][:2]
        moving = False
        for _ in range(_RESET_PERIODS):
            self.drive((0.0, 0.0))
            if not moving:  # Wheels keep their speed through a move, and may need time to stop.
                self._world.move(places)
            reading = self._next_reading()
            *linear, turn = reading.velocity
            moving = math.hypot(*linear) > _RESTING_SPEED or abs(turn) > _RESTING_TURN
            placed = math.dist(reading.pose[:2], start) < _IN_PLACE
            # A scan that was only just asked for may not have begun.
            scanned = reading.scan or not (self._lockstep and self._sensors.scanner)
            if placed and scanned and not (moving or reading.collided):
                return self._layouts.guided(reading, self.time)
            # Read once more, since a contact may be a late message from before the move.
            if placed and reading.collided and not moving and self._next_reading().collided:
                places = self._layouts.draw()
                start = places[self._settings.robot][:2]
        if not scanned:
            raise RosPpoError(f"Gazebo has no scan on {self._settings.scan_topic}")
        if reading.collided:
            raise RosPpoError(
                f"the robot is in contact wherever it is put: {self._settings.contact_topic} must "
                "not sense the floor, and gazebo.spawn_area must be free"
            )
        raise RosPpoError(
            f"{self._settings.robot} does not come to rest where it is put: "
            f"{self._settings.odometry_topic} must be its pose in the world (OdometryPublisher)"
        )

    def poll(self) -> Reading | None:
        """With the world running freely, return the next reading if it has come."""
        self.check_server()
        now, stamp = time.monotonic(), self._sensors.lead.time
        if stamp > self.time and not self._sensors.behind(stamp):
            self.time, self._polled, self._silence = stamp, now, 0.0
            return self._layouts.guided(self._sensors.read(stamp), stamp)
        # A pause from Gazebo's GUI is not a stall, as long as the server keeps reporting it.
        report = self._world.statistics.messages[-1][1]
        if report.paused and report is not self._last_report:
            self._silence = 0.0
        self._silence += min(now - self._polled, 1.0)
        self._polled, self._last_report = now, report
        if self._silence > self._settings.timeout:
            raise self._stall(self._sensors.behind(stamp) or self._sensors.lead)
        return None

    @property
    def clock(self) -> int:
        """The world's time, which runs ahead of the last reading's in a free run."""
        return max(self._clock.time if self._clock else 0, self.time)

    def check_server(self) -> None:
        if self.server:
            self.server.check()

    def _command_topic(self) -> Callable[[Sequence[float]], None]:
        twist = self._transport.kind("twist", "Twist")
        topic = self._settings.command_topic
        publisher = self._transport.node.advertise(topic, twist)
        self._base_connected = publisher.has_connections

        def drive(command: Sequence[float]) -> None:
            linear = dict(zip("xy", command[:-1], strict=False))
            turn = command[-1] / self._world.turn_scale
            publisher.publish(twist(linear=linear, angular={"z": turn}))

        return drive

    def _connect(self) -> None:
        settings, transport = self._settings, self._transport
        self._world = world = World(transport, settings)
        if self._lockstep and self._period % world.step_size:
            raise RosPpoError(
                f"a period of control.rate_hz, {self._period / NANOSECONDS:g} s, must be a whole "
                f"number of the world's max_step_size, {world.step_size / NANOSECONDS:g} s"
            )
        self._sensors = RobotSensors(transport, settings, self._sideways)
        self._clock: Stream | None = None
        if self._lockstep:
            world.set_speed(_STEPS_PER_SECOND * world.step_size / NANOSECONDS)
        else:
            kind = transport.kind("clock", "Clock")
            self._clock = transport.listen(
                f"{world.prefix}/clock", kind, lambda clock: clock.sim, 1, _CLOCK_RATE
            )
            world.set_speed(settings.speed)
            world.settle()
            world.run()
        self._warm_up()

    def _warm_up(self) -> None:
        """Wait for the renderer and for discovery, neither of which says when it is ready."""
        settings, sensors, transport = self._settings, self._sensors, self._transport
        for _ in range(math.ceil(START_TIMEOUTS * settings.timeout / _WARM_UP_SECONDS)):
            if self._lockstep and self._world.statistics.time >= self._world.time:
                self._world.settle()
                self._world.advance(self._period)
            if transport.wait(lambda: not sensors.behind(self._world.time), _WARM_UP_SECONDS):
                break
        if silent := sensors.behind(self._world.time):
            raise self._stall(silent, START_TIMEOUTS)
        self.time = sensors.lead.time
        topics = transport.node.topic_list()
        if settings.contact_topic and "/" + settings.contact_topic.lstrip("/") not in topics:
            raise RosPpoError(
                f"Gazebo has no topic {settings.contact_topic}: the world needs the Contact "
                "system and the robot a contact sensor, or set gazebo.contact_topic to ''"
            )
        if not transport.wait(self._base_connected, settings.timeout):
            raise RosPpoError(
                f"nothing in Gazebo listens to {settings.command_topic}: set gazebo.command_topic"
            )

    def _next_reading(self) -> Reading:
        sensors = self._sensors
        if self._lockstep:
            if self._unsettled_steps:
                self._unsettled_steps -= 1
                self._world.settle()
            self._world.advance(self._period)
            due = self._world.time
        else:
            due = self.clock + 1

        def behind() -> Stream | None:
            scanner = sensors.scanner
            if self._lockstep and scanner and 0 <= scanner.time < due:
                return scanner
            return sensors.behind(due)

        if not self._transport.wait(lambda: not behind(), self._settings.timeout):
            raise self._stall(behind() or sensors.lead)
        self.time = sensors.lead.time
        if self._lockstep and self.time != due:
            raise RosPpoError("something else is running the Gazebo world: leave it paused")
        return sensors.read(self.time)

    def _world_file(self, settings: Settings, stack: contextlib.ExitStack) -> Path:
        building = self._layouts.guide.building
        if self._settings.world:
            return Path(self._settings.world).expanduser()
        needs_more = building or settings.range_sensors or self._settings.depth_topic
        if is_shipped_robot(settings) and not needs_more:
            return shipped("worlds/room.sdf")
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ros_ppo-"))
        return write_world(building, settings, Path(folder))

    def _stall(self, silent: Stream, timeouts: int = 1) -> RosPpoError:
        if not silent.messages:
            topics = ", ".join(
                each for each in self._transport.node.topic_list() if "/world/" not in each
            )
            cause = f"Gazebo sends nothing on {silent.topic}; its topics include {topics}"
        elif self._lockstep and self._world.statistics.time >= self._world.time:
            cause = (
                f"Gazebo stepped, but {silent.topic} has nothing stamped at the period's end: "
                "the sensor's update_rate must be control.rate_hz or a multiple of it"
            )
        else:
            seconds = timeouts * self._settings.timeout
            cause = f"the Gazebo server has stalled: nothing on {silent.topic} for {seconds:g} s"
        return RosPpoError(cause + (self.server.log_error() if self.server else ""))
