"""Judges each step of a batch of robots. The arena, a bag and a robot only supply `Readings`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.acting.team import add_team_state, with_team_state
from ros_ppo.experience import Ending, Outcome, stack_frames
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import spec_of
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.task.costs import weighted_costs
from ros_ppo.task.custom import Transition, load_function

NO_GOAL = 1e30  # The distance where there is no goal: it never changes, and is never reached.
_LOCKSTEP_SECONDS = 1.0  # A lock-step robot has its own period, so allow a long one.
_NOISE_METRES = 0.05


class Readings(NamedTuple):
    """What robots sense after a step. Each field is `[robot, ...]`, or one value for all."""

    observations: Arrays
    """One frame of each."""
    distance: Any = NO_GOAL
    collided: Any = False
    guard_stopped: Any = False
    goal_changed: Any = False
    """There is a new goal or a new route, which is not the policy's doing."""
    arrived: Any = False
    given_up: Any = False
    supervised: Any = False
    """The goal node gives up by itself, so the episode has no time limit."""
    reward: Any = 0.0
    done: Any = False

    @classmethod
    def of(cls, robots: Sequence[Readings]) -> Readings:
        """Join the readings of single robots, which have no robot axis."""
        frames, *others = zip(*robots, strict=True)
        return cls(
            {k: np.array([each[k] for each in frames]) for k in frames[0]}, *map(np.array, others)
        )


class Task:
    """Call `begin`, and then `step`. Robots come in teams, whose episodes begin together.

    `observation` is what to act on next. Its arrays are never changed.
    """

    def __init__(self, settings: Settings, teams: int = 1) -> None:
        self._settings, self._observed = settings, settings.enabled_observations
        self._team = len(settings.team.robots) or 1
        self._function = load_function(settings.task.function) if settings.task.function else None
        self._steps = np.zeros(teams * self._team, np.int64)
        self._distance = np.zeros(len(self._steps))
        self._goal_changed = np.zeros(len(self._steps), bool)
        self.active = np.zeros(len(self._steps), bool)
        """Whose episode is under way."""

    def spec(self, meaning: dict[str, Any]) -> Spec:
        """The sizes of vectors come from the readings, so call `begin` first."""
        seen = {key: spec_of(array[0], self._observed[key]) for key, array in self._seen.items()}
        action = self._settings.action.spec()
        spec = Spec(observations=seen, action=action, agents=self._team, meaning=meaning)
        return with_team_state(spec) if self._settings.team.centralized_critic else spec

    def begin(self, readings: Readings, robots: Array | None = None) -> Arrays:
        """Begin an episode for those robots, or for all."""
        seen = {k: np.tile(a, self._observed[k].frames) for k, a in readings.observations.items()}
        if robots is not None:
            first, seen = seen, {key: array.copy() for key, array in self._seen.items()}
            for key, array in first.items():
                seen[key][robots] = array
        chosen, self.active = slice(None) if robots is None else robots, self.active.copy()
        self._steps[chosen], self._distance[chosen] = 0, readings.distance
        self.active[chosen], self._goal_changed[chosen] = True, False
        return self._present(seen)

    def step(self, commands: Array, readings: Readings, seconds: float) -> Outcome:
        """Return what the `[robot, size]` commands led to, `seconds` after they were sent."""
        settings, active, before = self._settings, self.active, self._seen
        self._steps += 1
        self._present({k: stack_frames(before[k], a) for k, a in readings.observations.items()})
        reward, success, done = self._verdicts(before, commands)
        costs = weighted_costs(settings, self._seen, commands)
        failed = active & (readings.collided | readings.guard_stopped)
        success |= (readings.distance < settings.episode.goal_radius) | readings.arrived
        terms = {
            "progress": self._progress(readings, seconds),
            "success": success & ~failed,  # A collision at the goal is a collision.
            "collision": failed,
            "step": active,
            "custom": reward + readings.reward + sum(costs.values()),
        }
        out_of_time = (self._steps >= settings.episode.max_steps) > readings.supervised
        causes: dict[Ending, Any] = {  # A later one wins.
            "interrupted": failed.reshape(-1, self._team).any(1).repeat(self._team),
            "timeout": out_of_time | readings.given_up,
            "done": done | readings.done,
            "success": success,
            "guard_stop": readings.guard_stopped,
            "collision": readings.collided,
        }
        endings = np.full(len(active), None, object)
        for ending, cause in causes.items():
            endings[cause & active] = ending
        self.active = active & ~endings.astype(bool)
        rows = self._shared([*(terms[name] for name in REWARD_TERMS), *costs.values()], active)
        named = dict(zip(costs, rows[len(terms) :], strict=True))
        return Outcome(self.observation, rows[: len(terms)].T, endings.tolist(), active, named)

    def _present(self, seen: Arrays) -> Arrays:
        shared = self._settings.team.centralized_critic
        self._seen, self.observation = seen, add_team_state(seen, self._team) if shared else seen
        return self.observation

    def _progress(self, readings: Readings, seconds: float) -> Array:
        """A change far beyond what the robot can drive is a new goal or a localisation jump."""
        seconds = _LOCKSTEP_SECONDS if self._settings.lockstep else seconds
        reach = 3 * self._settings.action.top_speed * seconds + _NOISE_METRES
        gained, self._distance[:] = self._distance - readings.distance, readings.distance
        # Two steps earn nothing, since the news and the new distance travel on separate topics.
        changed = self._goal_changed | readings.goal_changed
        self._goal_changed[:] = readings.goal_changed
        return np.where((abs(gained) > reach) | changed, 0.0, gained)

    def _verdicts(self, before: Arrays, commands: Array) -> tuple[Array, Array, Array]:
        """Return each robot's reward, success and end from `task.function`."""
        reward, (success, done) = np.zeros(len(commands)), np.zeros((2, len(commands)), bool)
        if self._function:
            for robot in np.flatnonzero(self.active):
                last, now = (
                    {k: a[robot] for k, a in each.items()} for each in (before, self._seen)
                )
                verdict = self._function(
                    Transition(last, commands[robot], now, int(self._steps[robot]))
                )
                reward[robot], success[robot] = verdict.reward, verdict.success
                done[robot] = verdict.done
        return reward, success, done

    def _shared(self, terms: list[Array], active: Array) -> Array:
        """Return `[term, robot]`, with nothing for a robot whose episode was already over."""
        rows = np.array(terms, np.float32) * active
        if self._settings.team.shared_reward:
            totals = rows.reshape(len(rows), -1, self._team).sum(2)
            playing = active.reshape(-1, self._team).sum(1).clip(min=1)
            rows[:] = (totals / playing).repeat(self._team, 1) * active
        return rows
