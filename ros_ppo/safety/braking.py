"""Slows each robot's command to a speed from which it can stop on floor that it knows to be free.

The guard node runs this for one robot, and the arena for all of its robots at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.robot.body import MARGIN, Body, body_of
from ros_ppo.robot.drives import accelerations_of, twists_of
from ros_ppo.robot.sweep import Pose, accelerate, distance, edge_speed, from_frame, moved, sweep
from ros_ppo.safety import reasons
from ros_ppo.safety.surroundings import (
    BLIND,
    FREE,
    OUT_OF_VIEW,
    Memory,
    Surroundings,
    in_sight,
    obstacles_near,
    was_free,
)
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

_OBSTACLE = BLIND + 1
_REASONS = np.array(["", reasons.UNSEEN, reasons.UNSEEN, reasons.SCAN_BLIND, reasons.OBSTACLE])
CRAWL = 0.02
"""Metres a second. A robot that may go no faster is stopped."""
_STILL = 1e-6  # Metres a second.
_HYSTERESIS = 0.01  # Metres. Without it, a blocked robot would start and stop at each new scan.
_BRAKES_USED = 0.75  # The rest corrects for a base that is later than it is described.
_MARGIN_SECONDS = 0.01  # The margin grows with speed, since an obstacle may hide its own corner.
_STRIDE, _TOLERANCE = 0.05, 0.01  # Metres: between tests of the floor, and of the body's edge.
_CORNER = 2.5  # The longest blind corner, in half widths. A view of 45 degrees leaves that.
_STRAIGHTEN_BELOW = 0.3  # A share of the command.
_LEAST_TURN = 0.2  # Radians a second. A slower turn does not get a blocked robot free.
_REMEMBERED_SECONDS = 2.5
_RAMP_ROWS, _BRAKING_ROWS = 3, 12
_EACH_AXIS, _TOGETHER, _STRAIGHT, _SLIPPING = range(4)


class Rules(NamedTuple):
    body: Body
    outline: Array
    accelerations: Array
    gap: float
    hold: float
    """Seconds for which the base may follow a command before a stop can reach it."""
    least_age: float
    """Of a scan, since many drivers stamp one late."""
    spins: bool

    @classmethod
    def of(cls, settings: Settings) -> Rules:
        body, hold = body_of(settings.robot), settings.period + settings.command_latency
        gap, age = max(settings.guard.stop_gap, MARGIN), settings.control.assumed_latency
        rates, spins = accelerations_of(settings), settings.robot.drive != "ackermann"
        return cls(body, body.outline(_STRIDE), rates, gap, hold, float(age), spins)


class Braking:
    """Give it each scan through `see`, and each command through `limit`."""

    def __init__(self, settings: Settings, robots: int = 1, points: int = 8192) -> None:
        self._robot, self._patience = settings.robot, settings.guard_patience
        rules = Rules.of(settings)
        self._rules = rules, rules._replace(gap=rules.gap + _HYSTERESIS)
        top = np.array([settings.action.top_speed, 0.0, settings.action.top_turn_rate])
        # Far enough to stop in, and to drive back over floor that is remembered.
        seconds = stopping_seconds(rules, top, rules.hold) + _REMEMBERED_SECONDS
        reach = 2 * rules.body.radius + rules.gap + top[0] * seconds
        self._known = Surroundings.empty(robots, points, reach, Memory.of(settings))
        self._blocked_since = np.full(robots, math.inf)

    def forget(self, robots: Array) -> None:
        self._known.forget(robots)
        self._blocked_since[robots] = math.inf

    def see(self, robots: Array, scan: Scan, poses: Array, time: float) -> None:
        """Take a `[robot, ray]` scan that was captured at those poses and that time."""
        self._known.see(robots, scan, scan.edge_ranges(self._robot), poses, time)

    def limit(
        self,
        commands: Array,
        poses: Array,
        velocities: Array,
        now: float,
        *,
        operator: bool = False,
    ) -> tuple[Array, Array]:
        """Return each robot's safe command, and a reason where it cannot go that way at all.

        `poses` and `velocities` are `[estimate, robot, 3]`, and the command is safe for each.
        A robot stops at once. The reason waits for `guard.patience`, and for a second scan, since
        one may have a stray ray.
        The `operator` may drive where the scanner does not look.
        """
        twists, seen_at = twists_of(commands), self._known.seen_at()
        blocked = np.isfinite(self._blocked_since)
        causes = _limit(
            self._rules, blocked, self._known, twists, poses, velocities, now - seen_at, operator
        )
        since = np.where(causes == FREE, math.inf, np.minimum(self._blocked_since, seen_at))
        self._blocked_since = since
        safe = twists if commands.shape[1] == 3 else twists[:, ::2]
        lasting = seen_at > since + self._patience * (causes != BLIND)
        return safe, _REASONS[np.where(lasting, causes, FREE)]

    def compile(self) -> None:
        """Compile now, or numba would delay the first command by seconds."""
        robots = np.arange(len(self._blocked_since))
        at_rest = np.zeros((len(robots), 3))
        scan = Scan(np.ones((len(robots), 4), np.float32), Geometry(0, 1, 0, 0), Mounting())
        self.see(robots, scan, at_rest, 0.0)
        self.limit(at_rest, at_rest[None], at_rest[None], 0.0)
        self.forget(robots)


@lean
def stopping_seconds(rules: Rules, twist: Array, reaction: float) -> float:
    """Return the length of a stop, as the seconds that it would take at the twist's full speed."""
    crawling = CRAWL * reaction / max(edge_speed(rules.body, twist), _STILL)
    return max(reaction + _braking_seconds(rules, twist) / _BRAKES_USED / 2, crawling)


@lean
def stoppable_share(rules: Rules, twist: Array, reaction: float, free: float) -> float:
    """Return the share of a twist that can stop within what it covers in `free` seconds."""
    if free >= stopping_seconds(rules, twist, reaction):
        return 1.0
    if free * edge_speed(rules.body, twist) < CRAWL * reaction:
        return 0.0
    braking = stopping_seconds(rules, twist, 0.0)
    return (math.sqrt(reaction**2 + 4 * braking * free) - reaction) / (2 * braking)


@lean
def _braking_seconds(rules: Rules, twist: Array) -> float:
    linear = math.hypot(twist[0], twist[1]) / rules.accelerations[0]
    return max(linear, abs(twist[2]) / rules.accelerations[2])


@compiled
def _limit(
    free_and_blocked: tuple[Rules, Rules],
    blocked: Array,
    known: Surroundings,
    twists: Array,
    poses: Array,
    velocities: Array,
    ages: Array,
    operator: bool,
) -> Array:
    """Slow the twists in place, and return what stops each robot, or `FREE`."""
    causes = np.zeros(len(twists), np.int64)
    for robot in range(len(twists)):
        rules = free_and_blocked[int(blocked[robot])]
        twist, reaction = twists[robot], max(ages[robot], rules.least_age) + rules.hold
        for estimate in range(len(poses)):
            velocity, share = velocities[estimate, robot], 0.0
            pose = poses[estimate, robot, 0], poses[estimate, robot, 1], poses[estimate, robot, 2]
            if (
                estimate
                and _as_first(poses, estimate, robot)
                and _as_first(velocities, estimate, robot)
            ):
                continue
            if reaction < math.inf:
                share, cause = _slow(rules, known, robot, pose, velocity, twist, reaction, operator)
                causes[robot] = max(causes[robot], cause)
            for axis in range(3):
                twist[axis] = twist[axis] * share if share else 0.0
    return causes


@lean
def _as_first(estimates: Array, estimate: int, robot: int) -> bool:
    apart = 0.0
    for axis in range(3):
        apart = max(apart, abs(estimates[0, robot, axis] - estimates[estimate, robot, axis]))
    return apart < _TOLERANCE


@compiled
def _slow(
    rules: Rules,
    known: Surroundings,
    robot: int,
    pose: Pose,
    velocity: Array,
    twist: Array,
    reaction: float,
    operator: bool,
) -> tuple[float, int]:
    """Return the safe share of a twist, and what allows none. It may keep only a part of it."""
    travel = max(_travel(rules, twist, reaction), _travel(rules, velocity, reaction))
    obstacles = obstacles_near(known, robot, pose, rules.body.radius + rules.gap + travel)
    near = obstacles, MARGIN + _MARGIN_SECONDS * edge_speed(rules.body, velocity)
    share, cause = _share(rules, known, robot, pose, near, twist, reaction, operator)
    # A turn or a sideways move needs floor beside the body. Until a scan shows it, drive straight.
    sideways, turn = twist[1], twist[2]
    if cause == OUT_OF_VIEW and share < _STRAIGHTEN_BELOW and twist[0] and (sideways or turn):
        twist[1] = twist[2] = 0.0
        straight, _ = _share(rules, known, robot, pose, near, twist, reaction, operator)
        if straight > share:
            share = straight
        else:
            twist[1], twist[2] = sideways, turn
    # A robot that steers away from an obstacle may still turn, when it cannot go forward.
    if not share and cause == _OBSTACLE and rules.spins and abs(twist[2]) > _LEAST_TURN:
        twist[0] = twist[1] = 0.0
        share, _ = _share(rules, known, robot, pose, near, twist, reaction, operator)
    if not share:
        return 0.0, cause
    for quarters in range(4, 0, -1):
        if not _overshoots(rules, obstacles, velocity, twist, share * quarters / 4):
            return share * quarters / 4, FREE
    return 0.0, FREE


@lean
def _travel(rules: Rules, twist: Array, reaction: float) -> float:
    return math.hypot(twist[0], twist[1]) * (stopping_seconds(rules, twist, reaction) + rules.hold)


@compiled
def _share(
    rules: Rules,
    known: Surroundings,
    robot: int,
    pose: Pose,
    near: tuple[Array, float],
    twist: Array,
    reaction: float,
    operator: bool,
) -> tuple[float, int]:
    """Return the share of a twist that can stop on its own arc, and what limits it.

    `near` is the obstacles, and the metres to keep from them.
    """
    speed = edge_speed(rules.body, twist)
    if speed < _STILL:
        return 1.0, FREE
    needed, gap = stopping_seconds(rules, twist, reaction), (rules.gap - MARGIN) / speed
    arc, stride = np.empty((1, 4)), _STRIDE / speed
    arc[0, 0], arc[0, 1], arc[0, 2] = twist[0], twist[1], twist[2]
    arc[0, 3] = needed + max(gap, stride)
    contact = sweep(rules.body, near[0], arc, near[1])
    free, cause, time = contact - gap, _OBSTACLE, stride
    while time <= min(contact, needed + stride, free + 2 * stride):
        floor = _floor_under(rules, known, robot, pose, moved((0.0, 0.0, 0.0), twist, time), twist)
        if floor != FREE and (floor == BLIND or not operator):
            free, cause = time - 2 * stride, floor
            break
        time += stride
    return stoppable_share(rules, twist, reaction, free), cause


@lean
def _floor_under(
    rules: Rules, known: Surroundings, robot: int, pose: Pose, later: Pose, twist: Array
) -> int:
    """Return what is known of the floor under the body at a `later` pose, seen from `pose`."""
    body, newest, found = rules.body, known.newest[robot], FREE
    for point in rules.outline:
        u, v = from_frame(later, point[0], point[1])
        if distance(body, u, v) <= _TOLERANCE:
            continue
        x, y = from_frame(pose, u, v)
        sight = in_sight(known, robot, newest, x, y)
        if sight == FREE:
            continue
        if sight == BLIND and twist[0] > 0 and u > 0:
            return BLIND  # Something may have covered the scanner since it last saw this floor.
        in_lane = u * twist[0] > 0 and abs(v) <= body.half_width + _TOLERANCE
        if sight == OUT_OF_VIEW and in_lane and not (twist[1] or twist[2]):
            # A narrow view leaves a blind corner before each shoulder. A robot could never start
            # if it had to see those first. The obstacles that it remembers there still count.
            ahead = from_frame(pose, math.copysign(body.radius + _CORNER * body.half_width, u), v)
            if in_sight(known, robot, newest, ahead[0], ahead[1]) < OUT_OF_VIEW:
                continue
        if sight > found and not was_free(known, robot, body, x, y):
            found = sight
    return found


@compiled
def _overshoots(
    rules: Rules, obstacles: Array, velocity: Array, twist: Array, share: float
) -> bool:
    """Return whether the robot's momentum could take it off the twist's arc, into an obstacle.

    The stop may come at any time. A base may change each speed by itself, change them together,
    stop its turn at once, or slip, and so go straight on.
    """
    path, most = np.empty((_RAMP_ROWS + _BRAKING_ROWS, 4)), rules.accelerations
    wanted, at_rest = twist * share, np.zeros(3)
    for manner in (_EACH_AXIS, _TOGETHER, _STRAIGHT, _SLIPPING):
        speeds, together = velocity.copy(), manner == _TOGETHER
        if manner == _SLIPPING:
            speeds[2] = wanted[2] = 0.0
        for rows in range(1, _RAMP_ROWS + 1):
            _drive(path[rows - 1], speeds, wanted, most, rules.hold / _RAMP_ROWS, together)
            slowing, seconds = speeds.copy(), _braking_seconds(rules, speeds) / _BRAKING_ROWS
            slowing[2] *= manner != _STRAIGHT
            for row in range(rows, rows + _BRAKING_ROWS):
                _drive(path[row], slowing, at_rest, most, max(seconds, 1e-6), together)
            if sweep(rules.body, obstacles, path[: rows + _BRAKING_ROWS], MARGIN) < math.inf:
                return True
    return False


@lean
def _drive(
    row: Array, speeds: Array, wanted: Array, rates: Array, seconds: float, together: bool
) -> None:
    """Accelerate `speeds`, and write that time as a row of a path."""
    row[0], row[1], row[2], row[3] = speeds[0], speeds[1], speeds[2], seconds
    accelerate(speeds, wanted, rates, seconds, together)
    for axis in range(3):
        row[axis] = (row[axis] + speeds[axis]) / 2
