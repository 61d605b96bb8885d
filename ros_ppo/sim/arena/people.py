"""Generated people. They walk to places alone, in groups and in streams, and avoid each other."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.settings.arena import ArenaSettings
from ros_ppo.sim.arena.crowd import ABSENT, RADIUS, Crowd
from ros_ppo.sim.arena.geometry import Walls, to_nearest_wall
from ros_ppo.spec import Array

TOP_SPEED = 1.8
_START_GAP = 1.0  # Metres between a robot and everyone else, as an episode begins.
_SPACE = 0.2  # Metres that a person who makes way keeps from a robot.
_PASSING, _FORESIGHT, _SIGHT = 0.7, 2.5, 4.0  # People plan to pass so far apart, so long ahead.
_RESPONSE = 0.45  # Seconds that a change of velocity takes.
_LONGEST_WALK, _DRAWS = 20.0, 4093

_WALKER = np.dtype(
    [
        *[(name, float) for name in ("goal_x", "goal_y", "speed")],
        ("patience", float),  # Seconds until it chooses another goal.
        ("wait", float),  # Seconds for which it still stands.
        ("sway", float),  # Radians off its course.
        ("leader", int),  # In a group, whom it follows, and its place beside them. Else -1.
        *[(name, float) for name in ("offset_x", "offset_y")],
        ("streams", bool),
        ("yields", bool),
    ],
    align=True,
)
# How one episode's people behave: the stream's direction, and rates for each second.
_HABITS = np.dtype([(name, float) for name in ("stream", "stops", "turns", "sway")], align=True)


class _Minds(NamedTuple):
    """Each array has a row for each copy."""

    walkers: Array
    habits: Array
    draws: Array
    """Random numbers for the episode, since compiled code cannot keep a generator for each copy."""
    drawn: Array


class People(Crowd):
    def __init__(self, settings: ArenaSettings, copies: int, team: int, count: int) -> None:
        super().__init__(copies, count)
        self._team, self._yielding = team, settings.crowd.yielding
        draws, drawn = np.zeros((copies, _DRAWS * bool(count))), np.zeros(copies, np.int64)
        self._minds = _Minds(
            np.zeros((copies, count), _WALKER), np.zeros(copies, _HABITS), draws, drawn
        )

    def begin(
        self, copy: int, rng: np.random.Generator, scene: Any, places: Array, robots: Array
    ) -> None:
        """Put people on the `places[:, 2]` that leave the robots room to start, or beside them."""
        clear = scene.bodies["radius"][copy, 0] + RADIUS + _START_GAP
        places = places[np.hypot(*(places[:, None] - robots[:, :2]).T).min(0) > clear][: self.count]
        people, walkers = scene.bodies[copy, -self.count :], self._minds.walkers[copy]
        people[:], present = ABSENT, people[: len(places)]
        (present["x"], present["y"]), present["radius"], present["solid"] = places.T, RADIUS, True
        self._stand(copy, rng, rng.uniform(-0.5, 2.0))
        fastest = np.interp(len(places), (25, 80), (1.6, 0.8))  # A large crowd is a slow one.
        pace, spread, streaming, grouped = rng.uniform(
            (0.4, 0.1, -0.3, 0), (fastest, 0.4, 1.2, 0.8)
        )
        walkers["speed"] = rng.normal(pace, spread, self.count).clip(0.25, TOP_SPEED)
        shares = streaming, self._yielding, grouped, rng.uniform(-0.1, 0.25)
        streams, yields, follows, stands = (rng.random((self.count, 4)) < shares).T
        walkers["streams"], walkers["yields"] = streams, yields
        walkers["wait"] = stands * rng.uniform(2, 30, self.count)
        self._minds.habits[copy] = tuple(rng.uniform(0, (math.tau, 0.04, 0.08, 0.25)))
        self._minds.draws[copy], self._minds.drawn[copy] = rng.random(_DRAWS), 0
        start = robots, clear, follows.copy()
        _set_off(scene.walls, people, self.gaits[copy], self._minds, copy, start)

    def _walk(self, walls: Walls, bodies: Array, seconds: float) -> None:
        _walk(walls, bodies, self._team, self.gaits, self._minds, seconds)


@lean
def _draw(minds: _Minds, copy: int, low: float, high: float) -> float:
    minds.drawn[copy] += 1
    return low + (high - low) * minds.draws[copy, minds.drawn[copy] % _DRAWS]


@compiled
def _set_off(
    walls: Walls, people: Array, gaits: Array, minds: _Minds, copy: int, start: tuple
) -> None:
    """Form the groups, and let everyone already be on their way."""
    (robots, clear, follows), walkers, leader = start, minds.walkers[copy], 0
    for index in range(people["solid"].sum()):
        person, walker, gait = people[index], walkers[index], gaits[index]
        walker.leader, walker.sway, rank = -1, 0.0, index - leader
        if follows[index] and 0 < rank < 4:
            aside = (1, -1, 2)[rank - 1] * _draw(minds, copy, 0.55, 0.85)
            ahead, heading = _draw(minds, copy, -0.3, 0.3), gaits[leader].heading
            dx = ahead * math.cos(heading) - aside * math.sin(heading)
            dy = ahead * math.sin(heading) + aside * math.cos(heading)
            x, y = people[leader].x + dx, people[leader].y + dy
            free = (
                _free_way(walls, copy, people[leader], math.atan2(dy, dx), 2.0) > abs(aside) + 0.2
            )
            if free and np.hypot(robots[:, 0] - x, robots[:, 1] - y).min() > clear:
                person.x, person.y, walker.offset_x, walker.offset_y = x, y, dx, dy
                walker.leader, gait.vx, gait.vy = leader, gaits[leader].vx, gaits[leader].vy
                continue
        leader, gait.heading = index, _choose_goal(walls, person, walker, minds, copy)
        speed = walker.speed * (walker.wait <= 0)
        gait.vx, gait.vy = speed * math.cos(gait.heading), speed * math.sin(gait.heading)


@lean
def _free_way(walls: Walls, copy: int, person: Any, heading: float, most: float) -> float:
    """Return the metres that a person can walk straight on."""
    metres, cos, sin = 0.0, math.cos(heading), math.sin(heading)
    while metres < most:
        room = to_nearest_wall(walls, copy, person.x + metres * cos, person.y + metres * sin)
        if room < RADIUS and metres:
            return max(metres - 0.1, 0.0)
        metres += max(room - RADIUS, 0.1)
    return most


@lean
def _choose_goal(walls: Walls, person: Any, walker: Any, minds: _Minds, copy: int) -> float:
    """Choose a place in sight, preferably a far one. Return the direction to it."""
    best, farthest = 0.0, -1.0
    for attempt in range(12):
        heading = _draw(minds, copy, 0.0, math.tau)
        if walker.streams and attempt < 2:
            heading = minds.habits[copy].stream + math.pi * attempt + _draw(minds, copy, -0.2, 0.2)
        metres = _free_way(walls, copy, person, heading, _LONGEST_WALK)
        if metres > farthest:
            best, farthest = heading, metres
        if attempt and farthest > 3:
            break
    walker.goal_x = person.x + farthest * math.cos(best)
    walker.goal_y = person.y + farthest * math.sin(best)
    walker.patience = 1.5 * farthest / walker.speed + 1
    return best


@compiled
def _walk(
    walls: Walls, bodies: Array, team: int, gaits: Array, minds: _Minds, seconds: float
) -> None:
    first = bodies.shape[1] - gaits.shape[1]
    for copy in range(len(bodies)):
        people, things = bodies[copy, first:], bodies[copy, :first]
        people = people[: people["solid"].sum()]
        for index in range(len(people)):
            walker, gait = minds.walkers[copy, index], gaits[copy, index]
            vx, vy = _wish(walls, people, gaits[copy], minds, copy, index, seconds)
            dx, dy = _avoidance(people, gaits[copy], minds.walkers[copy], index)
            for robot in things[: team * walker.yields]:
                u, v = _swerve(people[index], robot, gait.vx, gait.vy, robot.radius + 2 * _SPACE)
                dx, dy = dx + 2 * u, dy + 2 * v
            excess = max(math.hypot(vx + dx, vy + dy) / TOP_SPEED, 1.0)
            share = min(seconds / _RESPONSE, 1.0)
            gait.vx += share * ((vx + dx) / excess - gait.vx)
            gait.vy += share * ((vy + dy) / excess - gait.vy)
            _step(walls, copy, things, team, people[index], gait, walker.yields, seconds)


@lean
def _wish(
    walls: Walls, people: Array, gaits: Array, minds: _Minds, copy: int, index: int, seconds: float
) -> tuple[float, float]:
    """Return the velocity at which a person would walk on an empty floor."""
    person, walker, habits = people[index], minds.walkers[copy, index], minds.habits[copy]
    if walker.leader >= 0:
        dx = people[walker.leader].x + walker.offset_x - person.x
        dy = people[walker.leader].y + walker.offset_y - person.y
        if math.hypot(dx, dy) < 2.0:
            return gaits[walker.leader].vx + 0.7 * dx, gaits[walker.leader].vy + 0.7 * dy
        walker.leader, walker.patience = -1, 0.0
    if walker.wait > 0:
        walker.wait -= seconds
        return 0.0, 0.0
    walker.patience -= seconds
    chance = _draw(minds, copy, 0.0, 1.0) / seconds
    arrived = math.hypot(walker.goal_x - person.x, walker.goal_y - person.y) < 0.8
    if arrived or walker.patience < 0 or chance < habits.stops + habits.turns:
        _choose_goal(walls, person, walker, minds, copy)
        walker.wait = _draw(minds, copy, 0.5, 6.0) * (chance < habits.stops)
    kick = habits.sway * math.sqrt(6 * seconds) * _draw(minds, copy, -1.0, 1.0)
    walker.sway += kick - walker.sway * min(seconds, 1.0)
    heading = math.atan2(walker.goal_y - person.y, walker.goal_x - person.x) + walker.sway
    return walker.speed * math.cos(heading), walker.speed * math.sin(heading)


@lean
def _avoidance(people: Array, gaits: Array, walkers: Array, index: int) -> tuple[float, float]:
    """Return the change of velocity with which a person avoids the others."""
    person, gait, dx, dy = people[index], gaits[index], 0.0, 0.0
    group = index if walkers[index].leader < 0 else walkers[index].leader
    for other in range(len(people)):
        x, y = person.x - people[other].x, person.y - people[other].y
        if other == index or x * x + y * y > _SIGHT**2:
            continue
        overlap = max(2.4 * RADIUS / max(math.sqrt(x * x + y * y), 0.1) - 1, 0.0)
        dx, dy = dx + 6 * overlap * x, dy + 6 * overlap * y
        if group not in (other, walkers[other].leader) and walkers[index].wait <= 0:
            vx, vy = gait.vx - gaits[other].vx, gait.vy - gaits[other].vy
            u, v = _swerve(person, people[other], vx, vy, _PASSING - RADIUS)
            dx, dy = dx + u, dy + v
    return dx, dy


@lean
def _swerve(person: Any, other: Any, vx: float, vy: float, room: float) -> tuple[float, float]:
    """Return the velocity to add, so as to pass with `room` from the other's centre."""
    x, y = person.x - other.x, person.y - other.y
    time = -(x * vx + y * vy) / (vx * vx + vy * vy + 1e-6)
    x, y = x + vx * time + 0.01 * vy, y + vy * time - 0.01 * vx  # Head on, keep to the right.
    apart = math.sqrt(x * x + y * y) + 1e-6
    if not 0 < time < _FORESIGHT or apart > room + RADIUS:
        return 0.0, 0.0
    push = (room + RADIUS - apart) / (time + 0.3) / apart
    return push * x, push * y


@lean
def _step(
    walls: Walls,
    copy: int,
    things: Array,
    team: int,
    person: Any,
    gait: Any,
    yields: bool,
    seconds: float,
) -> None:
    """Move along the velocity or, where something is in the way, along that thing."""
    for turn in (0.0, 0.5, -0.5, 1.0, -1.0, 1.4, -1.4):
        cos, sin = math.cos(turn), math.sin(turn)
        vx, vy = cos * (gait.vx * cos - gait.vy * sin), cos * (gait.vx * sin + gait.vy * cos)
        x, y = person.x + vx * seconds, person.y + vy * seconds
        room = to_nearest_wall(walls, copy, x, y)
        free = room >= RADIUS or room > to_nearest_wall(walls, copy, person.x, person.y)
        for index in range(0 if yields else team, len(things)):
            thing = things[index]
            least = thing.radius + RADIUS + (_SPACE if index < team else 0.0)
            after = (x - thing.x) ** 2 + (y - thing.y) ** 2
            before = (person.x - thing.x) ** 2 + (person.y - thing.y) ** 2
            free &= not (thing.solid and after < min(least**2, before))
        if free:
            person.x, person.y, gait.vx, gait.vy = x, y, vx, vy
            return
    gait.vx = gait.vy = 0.0
