"""The built-in simulator: any number of copies of a scene, stepped and seen in one call."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ros_ppo.acting.vision import Vision
from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.robot.drives import drivable, twists_of
from ros_ppo.robot.sweep import wrapped
from ros_ppo.sensors.range_memory import RAYS
from ros_ppo.sensors.scans import Scan
from ros_ppo.sensors.tracker import Tracker
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.building import Building, building_of
from ros_ppo.sim.arena.cameras import Cameras
from ros_ppo.sim.arena.crowd import Crowd
from ros_ppo.sim.arena.geometry import Walls
from ros_ppo.sim.arena.motion import drive
from ros_ppo.sim.arena.randomisation import ROBOT, VARIATION, draw_variation
from ros_ppo.sim.arena.ranges import ArenaRanges
from ros_ppo.sim.arena.room import Room
from ros_ppo.sim.arena.scanner import cast
from ros_ppo.sim.arena.square import RecordedSquare, Square
from ros_ppo.sim.readings import scan_geometry
from ros_ppo.spec import Array, Arrays

ROBOT_HEIGHT = 0.25
_OUTLINE_SPACING = 0.02  # Metres between the points of a footprint that are tested for contact.
MAX_TEAM = 7  # Every assignment of goals is tried.


class Scene(Protocol):
    """Where the robots drive. The first `bodies` are the robots, and the last are the `crowd`."""

    walls: Walls
    bodies: Array
    replanned: Array | float
    """The metres that new routes added to `goal_distance` in the last `guidance`."""

    @property
    def crowd(self) -> Crowd: ...

    def begin(self, copy: int, rng: np.random.Generator) -> Array:
        """Lay out an episode, and return its `[team, 3]` starting poses."""

    def populate(self, copy: int, rng: np.random.Generator, poses: Array) -> None:
        """Place the episode's people, away from the robots' `[team, 3]` poses."""

    def advance(self, poses: Array, seconds: float, scan: Callable[[Array], Scan]) -> None:
        """Follow a step. `scan` gives the scan of some robots."""

    def guidance(self, poses: Array) -> Arrays:
        """Return what the goal node would publish to each robot, by topic."""


def _scene_of(settings: Settings, copies: int, team: int, seed: int) -> Scene:
    if settings.arena.crowd.recording:
        return RecordedSquare(settings, copies, team)
    if settings.arena.crowd.square and not settings.map:
        return Square(settings, copies, team)
    if settings.map or settings.arena.buildings:
        return Building(settings, copies, team, building_of(settings, seed))
    return Room(settings, copies, team)


class Arena:
    """A `team` of robots shares each of `copies` worlds. Robot `r` is in copy `r // team`.

    `poses[robot]` is x, y and yaw, and `velocities[robot]` forward, sideways and turning.
    `collisions[robot]` says which robots collided in the last step. A seed gives the same episodes
    in the same order, whichever copies play them, and `episodes[copy]` is the place in that order.
    Another `part` has other episodes in the same buildings.
    """

    def __init__(
        self,
        settings: Settings,
        copies: int = 1,
        team: int = 1,
        seed: int = 0,
        scene: Scene | None = None,
        part: int = 0,
    ) -> None:
        if not 1 <= team <= MAX_TEAM:
            raise RosPpoError(f"the arena holds 1 to {MAX_TEAM} robots, not {team}")
        self.copies, self.team, self.settings = copies, team, settings
        self.seed = [seed, 1 + 2 * part]
        self.scene = scene or _scene_of(settings, copies, team, seed)
        self.body = body_of(settings.robot)
        self._shape = self.body, self.body.outline(_OUTLINE_SPACING)
        robot = 0, 0, self.body.radius, ROBOT_HEIGHT, ROBOT, -1, True
        self.scene.bodies[:, :team] = robot
        self.robots = np.arange(copies * team)
        self.poses, self.velocities, self._commands = np.zeros((3, len(self.robots), 3))
        self._drift, self._biases = np.zeros((2, len(self.robots), 3))
        self._scans: dict[str, tuple[Scan, Array]] = {}
        self.collisions = np.zeros(len(self.robots), bool)
        self.episodes, self._begun = np.zeros(copies, np.int64), 0
        self.variations, self._amounts = np.zeros(copies, VARIATION), settings.arena.randomize
        if settings.range_sensors:  # A robot knows such a camera's geometry, from TF.
            self._amounts = self._amounts.model_copy(update={"camera_pose": 0.0})
        linear, angular = settings.robot.max_acceleration or (math.inf, math.inf)
        self._accelerations = np.array([linear, linear, angular])
        self._noise_rng = np.random.default_rng(seed + (part << 32))
        self.cameras, self.time = Cameras(self, self._noise_rng), 0.0
        self._ranges = ArenaRanges(self, self._noise_rng) if settings.range_sensors else None
        self.tracker = Tracker.empty(len(self.robots) * bool(settings.sweeps_observation))
        self.scan_geometry = scan_geometry(settings.arena.scanner, 4.0 * self.scene.walls.half_side)
        self.reset()

    def reset(self, copies: Iterable[int] | None = None) -> None:
        """Begin the next episode in those copies, or in all, with the robots at rest."""
        for copy in range(self.copies) if copies is None else copies:
            rng = np.random.default_rng([*self.seed, self._begun])
            self.episodes[copy], self._begun = self._begun, self._begun + 1
            members = slice(copy * self.team, (copy + 1) * self.team)
            self.variations[copy] = draw_variation(rng, self._amounts, self.settings.arena.camera)
            self.poses[members] = self.scene.begin(copy, rng)
            self.velocities[members] = self._commands[members] = self.collisions[members] = 0
            if self.scene.crowd.count:
                self.scene.populate(copy, rng, self.poses[members])
            if drift := self.settings.arena.odometry_drift:
                self._drift[members] = 0
                self._biases[members] = rng.uniform(-drift, drift, (self.team, 3))
            self._forget(self.robots[members])
        self._follow_poses()

    @property
    def odometry(self) -> Array:
        """The poses that the wheels report."""
        return self.poses + self._drift

    def placed(self) -> None:
        """Follow a change to `poses`."""
        self._forget(self.robots)
        self._follow_poses()

    def _forget(self, robots: Array) -> None:
        for _, current in self._scans.values():
            current[robots] = False
        if self._ranges:
            self._ranges.memory.forget(robots)
        if len(self.tracker.times):
            self.tracker.forget(robots)

    def see_with(self, vision: Vision) -> None:
        """From now on, a colour camera gives the ranges that this network makes of its frames."""
        if self._ranges:
            self._ranges.see_with(vision)
            self.placed()

    def _follow_poses(self) -> None:
        robots = self.scene.bodies[:, : self.team]
        robots["x"], robots["y"], _ = self.poses.T.reshape(3, -1, self.team)
        self.guidance = self.scene.guidance(self.poses)

    def step(self, commands: ArrayLike, seconds: float) -> None:
        """Drive by `[robot, 2]` or `[robot, 3]` twists. One that is not finite stops its robot."""
        twists = drivable(
            self.settings.robot, twists_of(np.reshape(commands, (len(self.robots), -1)))
        )
        twists[~np.isfinite(twists).all(1)] = 0
        before = self.poses.copy()
        self.collisions = drive(
            self.scene.walls,
            self.scene.bodies,
            self.scene.crowd.count,
            self._shape,
            self.variations,
            self.poses,
            self.velocities,
            self._commands,
            twists,
            self._accelerations,
            float(seconds),
            self.settings.period,
        )
        self._commands = twists
        if self.settings.arena.odometry_drift:
            self._add_drift(self.poses - before)
        scene, moves = self.scene, (before, self.poses)
        self.collisions |= scene.crowd.step(
            scene.walls, scene.bodies, self.body, moves, float(seconds)
        )
        self._scans.clear()
        self.time, topic = self.time + seconds, self.settings.scan_topic
        self.scene.advance(self.poses, seconds, lambda robots: self.scan(robots, topic))
        self.guidance = self.scene.guidance(self.poses)

    def _add_drift(self, moves: Array) -> None:
        """Wheels are not quite their nominal size, nor alike, nor their nominal distance apart."""
        (stretch, curve, overturn), move = self._biases.T, moves[:, 0] + 1j * moves[:, 1]
        error = move * ((1 + stretch) * np.exp(1j * self._drift[:, 2]) - 1)
        turn = wrapped(moves[:, 2])
        self._drift += np.column_stack(
            [error.real, error.imag, curve * abs(move) + overturn * turn]
        )

    def compile(self) -> None:
        """Compile now, or numba would delay a robot's first step by seconds."""
        self.step(np.zeros_like(self.poses), 1e-6 * bool(self.scene.crowd.count))
        self.frames()
        self.depths()
        self.scans()

    def frames(self, robots: Array | None = None) -> Array:
        """Return what those robots see, or all, as `[robot, height, width, 3]` of RGB bytes."""
        return self.cameras.frames(self.robots if robots is None else robots)

    def depths(self, robots: Array | None = None) -> Array:
        """Return `[robot, height, width, 1]` of metres ahead."""
        return self.cameras.depths(self.robots if robots is None else robots)[..., None]

    def scans(self, robots: Array | None = None, topic: str = "scan") -> Array:
        """Return `[robot, ray]` as a driver would, from a scanner mounted as that topic's is."""
        return np.where((metres := self.scan(robots, topic).metres) > 0, metres, -np.inf)

    def scan(self, robots: Array | None = None, topic: str = "scan") -> Scan:
        robots = self.robots if robots is None else robots
        if topic not in self._scans:  # Each robot looks once in a step, however many ask.
            merged = self.settings.is_merged(topic)
            shape = len(self.robots), RAYS if merged else self.settings.arena.scanner.rays
            layout = self.scan_geometry, self.settings.mounting(topic)
            scan = Scan(
                np.empty(shape, np.float32),
                *layout,
                in_view=np.ones(shape, bool) if merged else True,
            )
            self._scans[topic] = scan, np.zeros(len(self.robots), bool)
        scan, current = self._scans[topic]
        if len(stale := robots[~current[robots]]):
            current[stale] = True
            if self._ranges and isinstance(scan.in_view, np.ndarray):
                new = self._ranges.scan(stale, self.time)
                scan.metres[stale], scan.in_view[stale] = new.metres, new.in_view
                self._scans[topic] = (scan := scan._replace(geometry=new.geometry)), current
            else:
                scan.metres[stale] = self._cast(stale, scan)
        in_view = scan.in_view[robots] if isinstance(scan.in_view, np.ndarray) else True
        return scan._replace(metres=scan.metres[robots], in_view=in_view)

    def _cast(self, robots: Array, scan: Scan) -> Array:
        scene, (_, _, nearest, farthest) = self.scene, scan.geometry
        rays = scan.bearings, (scan.mounting.x, self.settings.arena.scanner.height), farthest
        ranges: Array = cast(
            scene.walls, scene.bodies, scene.crowd.gaits, self.poses, robots, *rays
        )
        if noise := self.settings.arena.scanner.noise:
            ranges += noise * self._noise_rng.standard_normal(ranges.shape, np.float32)
        ranges[ranges > farthest], ranges[ranges <= nearest] = np.inf, 0
        return ranges
