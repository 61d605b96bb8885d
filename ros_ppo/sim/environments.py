"""Gymnasium and PettingZoo tasks, stepped side by side as streams."""

from __future__ import annotations

import importlib
import importlib.util
import re
from collections.abc import Callable, Mapping
from typing import Any, get_args

import gymnasium
import numpy as np

from ros_ppo.acting.team import add_team_state, with_team_state
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import TRUNCATIONS, Ending, Outcome
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.sim.spaces import Observations, action_spec, find_mask, to_action
from ros_ppo.spec import Array, Arrays, Spec

ARENA = "ros_ppo.sim:Arena-v0"
EnvSource = str | gymnasium.Env | Callable[[], Any]
"""An id, an environment (PettingZoo's parallel ones too), or a function that makes one."""
_PETTINGZOO_FAMILIES = ("mpe2", "pettingzoo.sisl", "pettingzoo.butterfly", "pettingzoo.classic")
_ENDINGS = get_args(Ending)
_CUSTOM = REWARD_TERMS.index("custom")


class _TeamOfOne:
    """A Gymnasium environment with PettingZoo's parallel interface."""

    possible_agents = agents = (0,)

    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        self.max_cycles = env.spec.max_episode_steps if env.spec else None
        self.close, self.unwrapped = env.close, env.unwrapped

    def observation_space(self, agent: int) -> gymnasium.Space:
        return self._env.observation_space

    def action_space(self, agent: int) -> gymnasium.Space:
        return self._env.action_space

    def reset(self, seed: int | None) -> list[dict[int, Any]]:
        return [{0: each} for each in self._env.reset(seed=seed)]

    def step(self, actions: Mapping[int, Any]) -> list[dict[int, Any]]:
        return [{0: each} for each in self._env.step(actions[0])]


def is_instance(task: EnvSource) -> bool:
    return not (isinstance(task, str) or callable(task))


def _make(task: EnvSource) -> Any:
    if isinstance(task, str):
        return _make_by_id(task)
    env: Any = task() if callable(task) else task
    if isinstance(env, gymnasium.Env):
        return _TeamOfOne(env)
    if hasattr(env, "possible_agents") and not hasattr(env, "agent_iter"):
        return env
    raise RosPpoError(
        f"{type(env).__name__} is neither one Gymnasium environment nor a parallel PettingZoo one"
    )


def _make_by_id(env_id: str) -> Any:
    """`Name-v0` and `module:Name-v0` are Gymnasium's; `name_v0` and `a.name_v0` PettingZoo's."""
    try:
        if ":" in env_id or env_id in gymnasium.registry or not re.search(r"\.|_v\d+$", env_id):
            return _TeamOfOne(gymnasium.make(env_id))
        module = importlib.import_module(_module_name(env_id))
    except (gymnasium.error.Error, ImportError) as error:
        raise RosPpoError(f"cannot make {env_id}: {' '.join(str(error).split())}") from None
    if not hasattr(module, "parallel_env"):
        raise RosPpoError(f"cannot make {env_id}: it has no `parallel_env`")
    return module.parallel_env()


def _module_name(name: str) -> str:
    if "." in name or importlib.util.find_spec(name):
        return name
    for family in _PETTINGZOO_FAMILIES:
        installed = importlib.util.find_spec(family.partition(".")[0])
        if installed and importlib.util.find_spec(f"{family}.{name}"):
            return f"{family}.{name}"
    raise ImportError(f"it is in none of {', '.join(_PETTINGZOO_FAMILIES)}, as installed")


def _ending(terminated: bool, truncated: bool, info: Mapping[str, Any]) -> Ending | None:
    if terminated:
        named = info.get("ending")
        if named in _ENDINGS and named not in TRUNCATIONS:
            return named
        return "success" if info.get("is_success") else "done"
    if truncated:
        return "success_at_limit" if info.get("is_success") else "timeout"
    return None


class Environments:
    """`copies` of a task. Each agent of each is a stream, and a finished copy resets itself.

    `observation` and `action_mask` are for the next action. The task's reward is the `custom`
    term, unless its info has `reward_terms`. `defines_success` is whether the task has reported
    success or failure so far.
    """

    observation: Arrays
    action_mask: Array | None

    def __init__(
        self, env_id: EnvSource, settings: Settings, copies: int = 1, seed: int = 0
    ) -> None:
        self._envs = [_make(env_id) for _ in range(copies)]
        self.settings, self._owned_by_caller = settings, is_instance(env_id)
        distinct = {id(env.unwrapped) for env in self._envs if hasattr(env, "unwrapped")}
        if copies > 1 and len(distinct) == 1:
            raise RosPpoError("the function must make a new environment at each call")
        self._team, self._max_steps = settings.team, settings.episode.max_steps
        first = self._envs[0]
        self._names = list(first.possible_agents)
        self._space = first.action_space(self._names[0])
        observed = [
            Observations(first.observation_space(name), settings.observations)
            for name in self._names
        ]
        self._observations = observed[0]
        for name, own in zip(self._names, observed, strict=True):
            if own.specs != self._observations.specs or first.action_space(name) != self._space:
                raise RosPpoError(f"{env_id}: agents share an actor, but {name}'s spaces differ")
        self.time_limit: int | None = getattr(first, "max_cycles", None) or getattr(
            getattr(first, "unwrapped", first), "max_cycles", None
        )
        self.streams = copies * len(self._names)
        self._blank = {
            key: np.zeros(each.shape, each.dtype) for key, each in self._observations.specs.items()
        }
        self._seen = [self._blank] * self.streams
        self._masks: list[Array | None] = [None] * self.streams
        self._ended = [False] * self.streams
        self._steps = [0] * copies
        self.defines_success = False
        for copy, each in enumerate(np.random.SeedSequence(seed).generate_state(copies).tolist()):
            self._reset(copy, each)
        action = action_spec(self._space, masked=any(mask is not None for mask in self._masks))
        spec = Spec(observations=self._observations.specs, action=action, agents=len(self._names))
        self.spec = with_team_state(spec) if self._team.centralized_critic else spec
        self._set_observation(self._stacked())

    def step(self, commands: Array) -> Outcome:
        """Apply `[stream, size]` commands. The outcome's observation is from before any reset."""
        outcome = Outcome(
            observation={},
            reward_terms=np.zeros((self.streams, len(REWARD_TERMS)), np.float32),
            endings=[None] * self.streams,
            active=np.zeros(self.streams, bool),
        )
        over = [copy for copy in range(len(self._envs)) if self._step(copy, commands, outcome)]
        if not np.isfinite(outcome.reward_terms).all():
            raise RosPpoError("the environment gave a reward of NaN or infinity")
        outcome.observation = self._stacked()
        for copy in over:
            self._reset(copy, None)
        self._set_observation(self._stacked() if over else outcome.observation)
        return outcome

    def close(self) -> None:
        for env in [] if self._owned_by_caller else self._envs:
            env.close()

    def _members(self, copy: int) -> list[tuple[int, Any]]:
        return list(enumerate(self._names, copy * len(self._names)))

    def _step(self, copy: int, commands: Array, outcome: Outcome) -> bool:
        """Fill in one copy's part of the outcome, and return whether its episode is over."""
        env, members = self._envs[copy], self._members(copy)
        actions = {
            name: to_action(self._space, commands[stream])
            for stream, name in members
            if name in env.agents
        }
        observations, rewards, terminated, truncated, infos = env.step(actions)
        self._steps[copy] += 1
        out_of_time = self._steps[copy] >= self._max_steps
        acted = []
        for stream, name in members:
            self._observe(stream, name, observations, infos)
            if name in actions and not self._ended[stream]:
                acted.append(stream)
                info = infos.get(name, {})
                if np.shape(info.get("reward_terms", ())) == (len(REWARD_TERMS),):
                    outcome.reward_terms[stream] = info["reward_terms"]
                else:
                    outcome.reward_terms[stream, _CUSTOM] = rewards[name]
                outcome.active[stream] = True
                ending = _ending(terminated[name], truncated[name] or out_of_time, info)
                self.defines_success |= "is_success" in info or ending == "success"
                if ending:
                    outcome.endings[stream] = ending
                    self._ended[stream], self._masks[stream] = True, None
        if self._team.shared_reward and acted:
            outcome.reward_terms[acted] = outcome.reward_terms[acted].mean(0)
        if not out_of_time and any(not self._ended[s] for s, name in members if name in env.agents):
            return False
        for stream, _ in members:  # An agent that never joined must still end its episode.
            if not self._ended[stream]:
                outcome.endings[stream] = "done"
        return True

    def _reset(self, copy: int, seed: int | None) -> None:
        observations, infos = self._envs[copy].reset(seed=seed)
        self._steps[copy] = 0
        for stream, name in self._members(copy):
            self._ended[stream], self._seen[stream] = False, self._blank
            self._observe(stream, name, observations, infos)

    def _observe(self, stream: int, name: Any, observations: Mapping, infos: Mapping) -> None:
        if name in observations and not self._ended[stream]:
            before = None if self._seen[stream] is self._blank else self._seen[stream]
            self._seen[stream] = self._observations.convert(observations[name], before)
            self._masks[stream] = find_mask(observations[name], infos.get(name, {}))
        else:
            self._seen[stream], self._masks[stream] = self._blank, None

    def _stacked(self) -> Arrays:
        arrays = {key: np.array([each[key] for each in self._seen]) for key in self._blank}
        return add_team_state(arrays, len(self._names)) if self._team.centralized_critic else arrays

    def _set_observation(self, observation: Arrays) -> None:
        self.observation, self.action_mask = observation, None
        if self.spec.action.masked:
            anything = np.ones(sum(self.spec.action.choices), bool)
            self.action_mask = np.array([anything if m is None else m for m in self._masks])
