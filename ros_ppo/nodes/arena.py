"""The `arena` node: the built-in simulator, on the public topics."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.localiser import SimulatedLocaliser
from ros_ppo.nodes.runtime import run
from ros_ppo.nodes.simulator import SimulatorNode
from ros_ppo.sim.arena.world import Arena
from ros_ppo.sim.readings import NANOSECONDS, Frame, Reading, Scan

_CLOCK_TICKS_PER_PERIOD = 10
_LONGEST_STEP = NANOSECONDS // 2


class ArenaNode(SimulatorNode):
    """Times are in nanoseconds. Without `use_sim_time` a free run keeps the wall clock's."""

    def __init__(self) -> None:
        super().__init__("arena")
        settings, robots = self.settings.arena, len(self.prefixes)
        self.check_speed("arena.speed", settings.speed)
        if self.settings.lockstep and not settings.reset_service:
            raise RosPpoError("arena.reset_service must be true when control.mode is lockstep")
        self._arena = Arena(self.settings, team=robots, seed=self.seed)
        self._arena.compile()
        self._period = round(self.settings.period * NANOSECONDS)
        self._sensor_period = round(NANOSECONDS / settings.sensor_rate_hz)
        self._clock_period = self._period // _CLOCK_TICKS_PER_PERIOD
        on_wall_clock = not (self.use_sim_time or self.settings.lockstep)
        # A stamp of zero reads as no stamp at all.
        self._time: int = self.get_clock().now().nanoseconds if on_wall_clock else NANOSECONDS
        self._next_clock, self._next_capture = self._time, self._time + self._sensor_period
        self._next_wall_tick = time.monotonic()
        self._applied = np.zeros_like(self.commands)
        self._commanded_at = np.full(robots, self._time)
        self._collided, self._replanned = np.zeros((2, robots), bool)
        self._late_frames: deque[tuple[int, int, Reading]] = deque()
        # The goal node, where there is one, has these topics.
        self._guides = settings.goal and not self.settings.goal.enabled
        guidance = list(self._arena.guidance) if self._guides else []
        self._localiser: SimulatedLocaliser | None = None
        if self.settings.map and settings.odometry_drift:
            self.odometry_frame = "odom"
            self._localiser = SimulatedLocaliser(self)
        self.open_topics(guidance=guidance, reset_service=settings.reset_service)

    def reset(self) -> None:
        self._arena.reset()
        self._applied[:], self._collided[:] = 0, False
        if self.settings.lockstep:
            self._time += self._period
            self.publish(self._read(), self._time)

    def step(self) -> None:
        self._move(self.commands, self._period)
        self._time += self._period
        self.publish(self._read(), self._time)

    def run_freely(self) -> float:
        wait = self._pace_sim_time() if self.use_sim_time else self._follow_wall_clock()
        for robot in self.commanded:
            self._applied[robot], self._commanded_at[robot] = self.commands[robot], self._time
        self.commanded.clear()
        if self._time >= self._next_clock:
            self._next_clock = self._time + self._clock_period
            self.publish_clock(self._time)
        if self._time >= self._next_capture:
            self._next_capture = max(self._next_capture + self._sensor_period, self._time)
            for robot, reading in enumerate(self._read()):
                self.sensors[robot].publish_state(reading, self._time)
                self._late_frames.append((self._time, robot, reading))
        captured_by = self._time - round(self.settings.arena.latency * NANOSECONDS)
        while self._late_frames and self._late_frames[0][0] <= captured_by:
            stamp, robot, reading = self._late_frames.popleft()
            self.sensors[robot].publish_frames(reading, stamp)
        return wait

    def _pace_sim_time(self) -> float:
        """Advance in equal ticks. On a busy host, time runs slower and never jumps."""
        now = time.monotonic()
        if now >= self._next_wall_tick:
            tick = min(self._clock_period, self._sensor_period)
            seconds = tick / NANOSECONDS / self.settings.arena.speed
            self._next_wall_tick = max(self._next_wall_tick + seconds, now)
            self._advance_to(self._time + tick)
        return self._next_wall_tick - now

    def _follow_wall_clock(self) -> float:
        now = self.get_clock().now().nanoseconds
        if now < self._time:  # The system clock was set back.
            self._time = self._next_capture = self._next_clock = self._commanded_at[:] = now
            self._late_frames.clear()
        self._advance_to(now)
        due = [each - now for each in (self._next_capture, self._next_clock) if each > now]
        return min([self._clock_period, self._sensor_period, *due]) / NANOSECONDS

    def _advance_to(self, now: int) -> None:
        self._applied[now - self._commanded_at > self.base_timeout] = 0
        if now > self._time:
            self._move(self._applied, min(now - self._time, _LONGEST_STEP))
        self._time = now

    def _move(self, commands: np.ndarray, nanoseconds: int) -> None:
        self._arena.step(commands, nanoseconds / NANOSECONDS)
        self._collided |= self._arena.collisions
        self._replanned |= self._guides and self._arena.scene.replanned != 0

    def _read(self) -> list[Reading]:
        arena, readings = self._arena, []
        if self._localiser:
            self._localiser.publish(arena.poses[0], arena.odometry[0], self._time)
        guidance = arena.guidance if self._guides else {}
        height, width = self.settings.arena.height, self.settings.arena.width
        frames = arena.frames() if any(each.camera_wanted for each in self.sensors) else None
        for robot, sensors in enumerate(self.sensors):
            own = arena.robots[robot : robot + 1]
            scan = Scan(arena.scans(own)[0], *arena.scan_geometry) if sensors.scan_wanted else None
            depth = arena.depths(own).tobytes() if sensors.depth_wanted else None
            readings.append(
                Reading(
                    None if frames is None else Frame(frames[robot].tobytes(), width, height),
                    tuple(arena.odometry[robot].tolist()),
                    tuple(arena.velocities[robot].tolist()),
                    {topic: values[robot] for topic, values in guidance.items()},
                    bool(self._collided[robot]),
                    scan,
                    Frame(depth, width, height, "32FC1") if depth else None,
                    bool(self._replanned[robot]),
                )
            )
        self._collided[:] = self._replanned[:] = False
        return readings


def main(argv: Sequence[str] | None = None) -> int:
    return run(ArenaNode, argv)
