"""Steps the arena through the guard's own code, for all of its robots at once."""

from __future__ import annotations

import numpy as np

from ros_ppo.robot.drives import twists_of
from ros_ppo.robot.sweep import moved_all
from ros_ppo.safety.braking import Braking
from ros_ppo.safety.motion import Velocities
from ros_ppo.safety.reasons import CAUSED_BY_POLICY
from ros_ppo.sim.arena.world import Arena
from ros_ppo.spec import Array


class ArenaGuard:
    """It leaves out the geofence, since the arena lays out its own floor."""

    def __init__(self, arena: Arena) -> None:
        settings, self._arena, self._time = arena.settings, arena, 0.0
        self._motion = Velocities(settings) if settings.guarded else None
        self._braking: Braking | None = None
        if settings.guarded and settings.guard.stop_gap:
            points = (2048 if settings.action.low[0] < 0 else 512) + 2 * settings.arena.scanner.rays
            self._braking = Braking(settings, len(arena.robots), points)
        self.applied = np.zeros((len(arena.robots), len(settings.action.low)))
        """The commands that each base last got."""
        self._see(arena.robots)

    def step(self, commands: Array) -> Array:
        """Drive for one period, and return which robots the guard stopped."""
        arena, period, now = self._arena, self._arena.settings.period, self._time
        stopped = np.zeros(len(commands), bool)
        if self._motion:
            self._motion.sent(self.applied, now - period)
            commands = self._motion.ramped(self._motion.bounded(commands), now)
        if self._braking:
            # As on a robot, judge the command for this base and for one that follows at once.
            speeds = [arena.velocities, twists_of(self.applied)]
            late = arena.settings.command_latency
            poses = np.array([moved_all(arena.odometry, each, late) for each in speeds])
            commands, reasons = self._braking.limit(commands, poses, np.array(speeds), now)
            stopped = np.isin(reasons, CAUSED_BY_POLICY)
        arena.step(commands, period)
        self.applied, self._time = np.array(commands), now + period
        self._see(arena.robots)
        return stopped

    def restart(self, robots: Array) -> None:
        self.applied[robots] = 0
        if self._braking:
            self._braking.forget(robots)
        self._see(robots)

    def _see(self, robots: Array) -> None:
        if self._braking:
            scan = self._arena.scan(robots, self._arena.settings.guard.scan.topic)
            self._braking.see(robots, scan, self._arena.odometry[robots], self._time)
