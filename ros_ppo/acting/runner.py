"""Runs an actor through episodes."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ros_ppo.acting.actor import Actor, Decision
from ros_ppo.acting.sampling import Sampler
from ros_ppo.experience import Ending, Episode, Outcome, weight_vector
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import Array, Arrays

# A team's episode has the first of these endings that any agent had. Otherwise it is a success.
_TEAM_ENDINGS: tuple[Ending, ...] = ("collision", "guard_stop", "interrupted", "timeout", "done")


class PolicyRunner:
    """Keeps the memory and the score of `streams` agents, in teams of `agents`.

    It is greedy without a `sampler`. Memory carries over when `actor` is replaced.
    """

    actor: Actor

    def __init__(
        self, streams: int, agents: int, weights: RewardSettings, sampler: Sampler | None = None
    ) -> None:
        self.episodes: list[Episode] = []
        self.memory: Array | None = None
        self._agents, self._sampler = agents, sampler
        self._returns: defaultdict[str, Array] = defaultdict(lambda: np.zeros(streams))
        self._lengths = np.zeros(streams // agents, np.int64)
        self._endings: list[Ending | None] = [None] * streams
        self.set_weights(weights)

    def set_weights(self, weights: RewardSettings) -> None:
        self.reward_weights, self._weights = weights, weight_vector(weights)

    def act(self, observation: Arrays, action_mask: Array | None = None) -> Array:
        """Return the `[stream, ...]` commands."""
        self._decision: Decision = self.actor.act(
            observation, self.memory, action_mask, self._sampler
        )
        return self._decision.command

    def observe(self, outcome: Outcome) -> None:
        """Record the outcome of the last `act`."""
        self.memory = self._decision.next_memory
        for name, reward in zip(
            REWARD_TERMS, (outcome.reward_terms * self._weights).T, strict=True
        ):
            self._returns[name] += reward
        for name, cost in outcome.costs.items():  # Each is reported by itself.
            self._returns[name] += cost * self.reward_weights.custom
            self._returns["custom"] -= cost * self.reward_weights.custom
        self._lengths += 1
        for stream, ending in enumerate(outcome.endings):
            if ending:
                self._end(stream, ending)

    def interrupt(self) -> None:
        """End every running episode, with no outcome for the last `act`."""
        for stream, ending in enumerate(list(self._endings)):
            if not ending and self._lengths[stream // self._agents]:
                self._end(stream, "interrupted")

    def _end(self, stream: int, ending: Ending) -> None:
        self._endings[stream] = ending
        team = stream // self._agents
        members = slice(team * self._agents, (team + 1) * self._agents)
        endings = self._endings[members]
        if not all(endings):
            return
        terms = {name: round(each[members].mean(), 6) for name, each in self._returns.items()}
        self.episodes.append(
            Episode(
                ending=next((each for each in _TEAM_ENDINGS if each in endings), "success"),
                length=int(self._lengths[team]),
                terms=terms,
            )
        )
        for each in self._returns.values():
            each[members] = 0
        self._lengths[team] = 0
        self._endings[members] = [None] * self._agents
        if self.memory is not None:
            self.memory[members] = 0
