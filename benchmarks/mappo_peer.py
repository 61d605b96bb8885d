"""skrl's MAPPO on simple_spread_v3, scored as `benchmarks.scores` scores ours.

It keeps skrl's default settings, an actor and a critic for each agent as in skrl's examples, and
is given what ours has: 64x64 tanh networks, normalisers, bootstrapping at the time limit with the
discount that suits it, and about as many steps in an update.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mpe2 import simple_spread_v3
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.multi_agents.torch.mappo import MAPPO
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.utils import set_seed

from ros_ppo.models.encoders import linear, mlp

_COPIES, _EPISODE_STEPS = 80, 25
_EVALUATION_EPISODES = 500


class Policy(CategoricalMixin, Model):
    def __init__(self, **spaces: Any) -> None:
        Model.__init__(self, device="cpu", **spaces)
        CategoricalMixin.__init__(self, unnormalized_log_prob=True)
        self.net = mlp([self.num_observations, 64, 64], "tanh")
        self.net.append(linear(64, self.num_actions, gain=0.01))

    def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict]:
        return self.net(inputs["observations"]), {}


class Value(DeterministicMixin, Model):
    def __init__(self, **spaces: Any) -> None:
        Model.__init__(self, device="cpu", **spaces)
        DeterministicMixin.__init__(self)
        self.net = mlp([self.num_states, 64, 64], "tanh").append(linear(64, 1, gain=1))

    def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict]:
        return self.net(inputs["states"]), {}


def _make_agent(env: Any) -> MAPPO:
    names = env.possible_agents
    spaces = {
        "observation_space": env.observation_space(names[0]),
        "state_space": env.state_space,
        "action_space": env.action_space(names[0]),
    }
    cfg: dict[str, Any] = {"rollouts": _EPISODE_STEPS, "time_limit_bootstrap": True}
    cfg["discount_factor"] = 1 - 2 / _EPISODE_STEPS
    sizes = {"observation": spaces["observation_space"], "state": env.state_space, "value": 1}
    for kind, size in sizes.items():
        cfg[f"{kind}_preprocessor"] = RunningStandardScaler
        cfg[f"{kind}_preprocessor_kwargs"] = {n: {"size": size, "device": "cpu"} for n in names}
    cfg["learning_rate_scheduler_kwargs"] = {name: {} for name in names}
    cfg["experiment"] = {"write_interval": 0, "checkpoint_interval": 0}
    agent = MAPPO(
        possible_agents=names,
        models={name: {"policy": Policy(**spaces), "value": Value(**spaces)} for name in names},
        memories={
            name: RandomMemory(memory_size=_EPISODE_STEPS, num_envs=_COPIES, device="cpu")
            for name in names
        },
        device="cpu",
        cfg=cfg,
        **{f"{key}s": dict.fromkeys(names, space) for key, space in spaces.items()},
    )
    agent.init()
    return agent


def _batched(rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    arrays = {
        name: np.array([row[name] for row in rows]).reshape(len(rows), -1) for name in rows[0]
    }
    return {n: torch.tensor(a if a.dtype == bool else a.astype("f")) for n, a in arrays.items()}


def _states(observations: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """What `env.state()` gives, without computing the observations again."""
    return dict.fromkeys(observations, torch.cat(list(observations.values()), -1))


def _play(agent: MAPPO, envs: list[Any], seeds: list[int], *, learn: bool) -> float:
    """Play an episode on each copy, and return the mean return of an agent."""
    agent.enable_training_mode(learn)
    seen = _batched([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
    total, clock = 0.0, {"timestep": 1, "timesteps": 1}
    for _ in range(_EPISODE_STEPS):
        with torch.no_grad():
            actions, outputs = agent.act(seen, _states(seen), **clock)
            if not learn:
                actions = {name: each["net_output"].argmax(-1) for name, each in outputs.items()}
            chosen = {name: each.flatten().tolist() for name, each in actions.items()}
            results = [env.step({n: a[i] for n, a in chosen.items()}) for i, env in enumerate(envs)]
            following, rewards, terminated, truncated = (
                _batched([result[part] for result in results]) for part in range(4)
            )
            total += torch.cat(list(rewards.values())).mean().item()
            if learn:
                agent.record_transition(
                    observations=seen,
                    states=_states(seen),
                    actions=actions,
                    rewards=rewards,
                    next_observations=following,
                    next_states=_states(following),
                    terminated=terminated,
                    truncated=truncated,
                    infos={},
                    **clock,
                )
        if learn:
            agent.post_interaction(**clock)
        seen = following
    return total


def run(steps: int, seed: int) -> dict[str, Any]:
    set_seed(seed)
    rng = np.random.default_rng(seed)
    envs = [simple_spread_v3.parallel_env() for _ in range(_EVALUATION_EPISODES)]
    agent = _make_agent(envs[0])
    curve = [
        _play(agent, envs[:_COPIES], rng.integers(2**31, size=_COPIES).tolist(), learn=True)
        for _ in range(0, steps, _COPIES * _EPISODE_STEPS)
    ]
    greedy = _play(agent, envs, rng.integers(2**31, size=len(envs)).tolist(), learn=False)
    return {"eval_return": greedy, "training_returns": curve}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--output", type=Path, default=Path("runs/scores"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    args.output.mkdir(parents=True, exist_ok=True)
    for seed in args.seeds:
        result = run(args.steps, seed)
        (args.output / f"skrl-spread-{seed}.json").write_text(json.dumps(result))
        greedy, training = result["eval_return"], result["training_returns"][-1]
        print(f"skrl MAPPO, seed {seed}: greedy {greedy:.1f}, last in training {training:.1f}")


if __name__ == "__main__":
    main()
