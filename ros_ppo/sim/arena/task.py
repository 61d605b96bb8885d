"""A parameter file's task in many copies of the arena, with no ROS."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.acting.team import add_team_state, with_team_state
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Ending, Outcome
from ros_ppo.sensors.scans import confirmed, within
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import described, spec_of
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.sim.arena.guard import ArenaGuard
from ros_ppo.sim.arena.hints import hints_of
from ros_ppo.sim.arena.observations import NotInArenaError, observe
from ros_ppo.sim.arena.world import Arena, Scene
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.task.custom import Transition, load_function
from ros_ppo.task.reward import NO_GOAL, navigation_terms
from ros_ppo.task.shaping import Shaping

_SUCCESS, _CUSTOM = REWARD_TERMS.index("success"), REWARD_TERMS.index("custom")


class ArenaTask:
    """Each robot is a stream. `observation` is what to act on next; its arrays never change."""

    action_mask: Array | None = None

    def __init__(
        self, settings: Settings, copies: int = 1, seed: int = 0, scene: Scene | None = None
    ) -> None:
        _check(settings)
        self._settings, team = settings, len(settings.team.robots) or 1
        self.arena = Arena(settings, copies, team, seed, scene)
        self._guard = ArenaGuard(self.arena)
        self.streams = copies * team
        self.defines_success = bool(settings.distance.topic or settings.task.function)
        self._function = load_function(settings.task.function) if settings.task.function else None
        self._observed, self._shaping = settings.enabled_observations, Shaping(settings)
        self._steps = np.zeros(self.streams, np.int64)
        self._active = np.ones(self.streams, bool)
        self._seen = self._first_observation(self.arena.robots)
        observations = {key: spec_of(a[0], self._observed[key]) for key, a in self._seen.items()}
        spec = Spec(observations=observations, action=settings.action.spec(), agents=team)
        spec = described(spec, settings)
        self.spec = with_team_state(spec) if settings.team.centralized_critic else spec
        self._present()

    def step(self, commands: Array) -> Outcome:
        """Apply `[stream, size]` commands, and start again where an episode is over."""
        outcome = self.advance(commands)
        self.restart(self.over())
        return outcome

    def advance(self, commands: Array) -> Outcome:
        """Apply the commands of the robots whose episode is not over."""
        arena, settings, active = self.arena, self._settings, self._active
        commands = np.where(active[:, None], commands, 0)
        before, distances_before = self._seen, self._distances()
        stopped = self._guard.step(commands)
        self._steps += 1
        self._seen = {
            key: reading
            if self._observed[key].frames == 1
            else np.concatenate([before[key][..., reading.shape[-1] :], reading], -1)
            for key, reading in observe(arena, arena.robots, commands).items()
        }
        self._present()

        collided = self._collided() & active
        failed = collided | stopped
        # A new route is not the policy's doing, and its change in length would drown the progress.
        distances_before = distances_before + arena.scene.replanned
        terms = navigation_terms(settings, distances_before, self._distances(), failed)
        terms[:, _CUSTOM] = self._shaping.reward(self._seen, commands)
        done = self._judge(terms, before, commands, failed)
        endings = np.full(self.streams, None, object)
        causes: dict[Ending, Array] = {  # The later ones win.
            "interrupted": failed.reshape(arena.copies, -1).any(1).repeat(arena.team),
            "timeout": self._steps >= settings.episode.max_steps,
            "done": done,
            "success": terms[:, _SUCCESS] > 0,
            "guard_stop": stopped,
            "collision": collided,
        }
        for ending, cause in causes.items():
            endings[cause & active] = ending
        terms[~active] = 0
        if settings.team.shared_reward:
            totals = terms.reshape(arena.copies, arena.team, -1).sum(1)
            playing = active.reshape(arena.copies, -1).sum(1, keepdims=True).clip(min=1)
            terms[active] = (totals / playing).repeat(arena.team, 0)[active]
        self._active = active & ~endings.astype(bool)
        return Outcome(self.observation, terms, endings.tolist(), active)

    def over(self) -> Array:
        """Return the copies whose episode is over."""
        return np.flatnonzero(~self._active.reshape(self.arena.copies, -1).any(1))

    def restart(self, copies: Array) -> None:
        """Begin the next episode in those copies."""
        if not len(copies):
            return
        self.arena.reset(copies.tolist())
        robots = self.arena.robots.reshape(self.arena.copies, -1)[copies].ravel()
        self._steps[robots], self._active[robots] = 0, True
        self._guard.restart(robots)
        self._seen = {key: array.copy() for key, array in self._seen.items()}
        for key, first in self._first_observation(robots).items():
            self._seen[key][robots] = first
        self._present()

    def hints(self) -> Array:
        """Return those that go with `observation`."""
        return hints_of(self.arena)

    def close(self) -> None:
        """There is nothing to release."""

    def _first_observation(self, robots: Array) -> Arrays:
        at_rest = np.zeros((len(robots), len(self._settings.action.low)))
        readings = observe(self.arena, robots, at_rest)
        return {key: np.tile(each, self._observed[key].frames) for key, each in readings.items()}

    def _present(self) -> None:
        shared = self._settings.team.centralized_critic
        self.observation = add_team_state(self._seen, self.arena.team) if shared else self._seen

    def _distances(self) -> Array:
        distances = self.arena.guidance["goal_distance"]
        return distances if self._settings.distance.topic else np.full_like(distances, NO_GOAL)

    def _collided(self) -> Array:
        rules, arena = self._settings.collision, self.arena
        if not rules.enabled:
            return np.zeros(self.streams, bool)
        scans = {each.topic for each in self._observed.values() if each.type == "scan"}
        if rules.topic not in {*scans, self._settings.guard.scan.topic}:
            return arena.collisions
        scan = arena.scan(topic=rules.topic)
        distance = self._settings.collision_distance(scan=True)
        near = within(scan, scan.edge_ranges(arena.body), distance)
        return arena.collisions | confirmed(near, scan.geometry).any(1)

    def _judge(self, terms: Array, before: Arrays, commands: Array, collided: Array) -> Array:
        """Add the verdicts of `task.function` to the terms, and return whom it calls done."""
        done = np.zeros(self.streams, bool)
        if self._function is None:
            return done
        for robot in np.flatnonzero(self._active):
            last, now = ({k: a[robot] for k, a in each.items()} for each in (before, self._seen))
            verdict = self._function(
                Transition(last, commands[robot], now, int(self._steps[robot]))
            )
            terms[robot, _CUSTOM] += verdict.reward
            done[robot] = verdict.done
            if verdict.success and not collided[robot]:
                terms[robot, _SUCCESS] = 1
        return done


def _check(settings: Settings) -> None:
    if not math.isfinite(settings.action.top_speed):
        raise RosPpoError(
            f"the arena's robots take twists, but action.type is {settings.action.type}"
        )
    for name in ("reward", "done"):
        if topic := getattr(settings.task, name).topic:
            raise NotInArenaError(f"task.{name}.topic: the arena has no {topic}; use task.function")
