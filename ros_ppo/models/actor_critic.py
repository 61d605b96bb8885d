"""PPO's networks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.models.encoders import Encoders, joined, linear, mlp
from ros_ppo.models.memory import Memory
from ros_ppo.models.normalizers import ValueHead
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import Spec

# Wider noise would only pile the actions up on their bounds.
MAX_LOG_STD = 0.5


class Evaluation(NamedTuple):
    """`[time, batch, ...]`. Values are normalised, and memories are those after each step."""

    distribution: Tensor
    value: Tensor
    actor_memory: Tensor
    critic_memory: Tensor


class Tower(nn.Module):
    """The layers between the shared encoders and one head."""

    def __init__(self, keys: Iterable[str], encoders: Encoders, settings: PolicySettings) -> None:
        super().__init__()
        self.keys = sorted(keys)
        sizes = [encoders.size(self.keys), *settings.hidden_sizes]
        self.layers = mlp(sizes, settings.activation)
        self.memory = Memory(settings.memory, sizes[-1], settings.memory_size)

    def forward(self, features: Mapping[str, Tensor]) -> Tensor:
        return self.layers(joined(features, self.keys))


class ActorCritic(nn.Module):
    """An actor and a critic that share encoders, and have their own layers and memories."""

    def __init__(self, spec: Spec, settings: PolicySettings) -> None:
        super().__init__()
        self.spec = spec
        self.encoders = Encoders(spec.observations, settings)
        self.actor = Tower(spec.actor_observations, self.encoders, settings)
        self.critic = Tower(spec.observations, self.encoders, settings)
        outputs = sum(spec.action.choices) or spec.action.size
        self.action_head = linear(self.actor.memory.outputs, outputs, gain=0.01)
        self.value_head = ValueHead(self.critic.memory.outputs)
        self.memory_size = self.actor.memory.state_size
        if not spec.action.discrete:
            self.log_std = nn.Parameter(torch.full((outputs,), math.log(settings.initial_std)))

    def act(self, observations: Mapping[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return one step's `(distribution, next memory)`. This is what gets exported."""
        hidden, memory = self.actor.memory.step(self.actor(self.encoders(observations)), memory)
        return self.distribution(self.action_head(hidden)), memory

    def value(self, observations: Mapping[str, Tensor], memory: Tensor) -> Tensor:
        """Return one step's normalised value."""
        hidden, _ = self.critic.memory.step(self.critic(self.encoders(observations)), memory)
        return self.value_head(hidden)

    def forward(
        self,
        features: Mapping[str, Tensor],
        starts: Tensor,
        actor_memory: Tensor,
        critic_memory: Tensor,
    ) -> Evaluation:
        """Run sequences from the memories before their first steps.

        `starts` is `[time, batch]`, and the encoders' `features` are `[time * batch, ...]`.
        """
        towers = self.actor(features), self.critic(features)
        acting, judging = (each.unflatten(0, starts.shape) for each in towers)
        acting, actor_memory = self.actor.memory(acting, actor_memory, starts)
        judging, critic_memory = self.critic.memory(judging, critic_memory, starts)
        distribution = self.distribution(self.action_head(acting))
        return Evaluation(distribution, self.value_head(judging), actor_memory, critic_memory)

    @torch.no_grad()
    def narrow_noise(self, final_std: float, share: float) -> None:
        """Bound the noise, `share` of the way from its widest to `final_std`.

        A policy that keeps wide noise relies on it to get unstuck, and has none once deployed.
        """
        if not self.spec.action.discrete:
            self.log_std.clamp_(max=(1 - share) * MAX_LOG_STD + share * math.log(final_std))

    def distribution(self, output: Tensor) -> Tensor:
        """Return logits, or `[mean, log std]`, from the action head's output."""
        if self.spec.action.discrete:
            return output
        return torch.cat([output, self.log_std.clamp(max=MAX_LOG_STD).expand_as(output)], -1)
