"""PPO's networks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.models.choices import ChoiceScorer
from ros_ppo.models.encoders import Encoders, joined, linear, mlp
from ros_ppo.models.memory import Memory
from ros_ppo.models.normalizers import ValueHead
from ros_ppo.settings import Settings
from ros_ppo.settings.hints import hint_size
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import Spec

# Wider noise would only pile the actions up on their bounds.
MAX_LOG_STD = 0.5


class Evaluation(NamedTuple):
    """`[time, batch, ...]`. Values are normalised.

    `memories` are the actor's and the critic's after each step, `[2, time, batch, size]`.
    `hints` are the actor's predictions of the hints, if it has that head.
    """

    distribution: Tensor
    value: Tensor
    memories: Tensor
    hints: Tensor | None = None


class Tower(nn.Module):
    """The layers between the shared encoders and one head."""

    def __init__(
        self,
        keys: Iterable[str],
        encoders: Encoders,
        settings: PolicySettings,
        memory: str,
        actions: int,
    ) -> None:
        super().__init__()
        self.keys = sorted(keys)
        sizes = [encoders.size(self.keys), *settings.hidden_sizes]
        self.layers = mlp(sizes, settings.activation)
        self.memory = Memory(memory, sizes[-1] + actions, settings.memory_size)

    def forward(self, features: Mapping[str, Tensor], last_action: Tensor | None = None) -> Tensor:
        hidden = self.layers(joined(features, self.keys))
        return hidden if last_action is None else torch.cat([hidden, last_action], -1)


class ActorCritic(nn.Module):
    """An actor and a critic that share encoders, and have their own layers and memories.

    A robot's `memory` is the actor's recurrent state, followed by any remembered action.
    """

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.spec = spec
        self.encoders = Encoders(spec, settings)
        memory = settings.policy.memory_kind(has_camera=spec.first_camera is not None)
        remembers = memory != "none" and settings.policy.remember_action
        self.remembered_actions = actions = len(spec.action.low) if remembers else 0
        self.actor = Tower(spec.actor_observations, self.encoders, settings.policy, memory, actions)
        self.critic = Tower(spec.observations, self.encoders, settings.policy, memory, actions)
        outputs = sum(spec.action.choices) or spec.action.size
        self.action_head: nn.Linear | ChoiceScorer
        if (sweeps := settings.sweeps_observation) in spec.observations:
            self.action_head = ChoiceScorer(settings, sweeps, self.actor.memory.outputs)
        else:
            self.action_head = linear(self.actor.memory.outputs, outputs, gain=0.01)
        self.value_head = ValueHead(self.critic.memory.outputs)
        hints = hint_size(settings)
        self.hint_head = linear(self.actor.memory.outputs, hints, gain=0.1) if hints else None
        self.state_size = self.actor.memory.state_size
        self.memory_size = self.state_size + actions
        if not spec.action.discrete:
            self.log_std = nn.Parameter(
                torch.full((outputs,), math.log(settings.policy.initial_std))
            )

    def act(self, observations: Mapping[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return one step's `(distribution, next memory)`. This is what gets exported."""
        actions, last_action = self.remembered_actions, None
        if actions:
            memory, last_action = memory[:, :-actions], memory[:, -actions:]
        hidden = self.actor(self.encoders(observations), last_action)
        hidden, memory = self.actor.memory.step(hidden, memory)
        output = self.action_head(hidden, *self.choices(observations))
        if actions:
            memory = torch.cat([memory, output.clamp(-1, 1)], -1)
        return self.distribution(output), memory

    def choices(self, observations: Mapping[str, Tensor]) -> list[Tensor]:
        """Return what the action head takes beside the actor's features, if anything."""
        head = self.action_head
        return [head.describe(observations)] if isinstance(head, ChoiceScorer) else []

    def value(
        self, features: Mapping[str, Tensor], memory: Tensor, last_action: Tensor | None = None
    ) -> Tensor:
        """Return one step's normalised value, from the encoders' features."""
        hidden, _ = self.critic.memory.step(self.critic(features, last_action), memory)
        return self.value_head(hidden)

    def forward(self, hidden: Sequence[Tensor], memories: Tensor, starts: Tensor) -> Evaluation:
        """Run the memories and heads on the two towers' outputs, followed by any `choices`.

        Each is `[time, batch, ...]`. `memories` are the states before the first step, and
        `starts` is where they are cleared.
        """
        actor, actor_states = self.actor.memory(hidden[0], memories[0], starts)
        critic, critic_states = self.critic.memory(hidden[1], memories[1], starts)
        return Evaluation(
            distribution=self.distribution(self.action_head(actor, *hidden[2:])),
            value=self.value_head(critic),
            memories=torch.stack([actor_states, critic_states]),
            hints=self.hint_head(actor) if self.hint_head else None,
        )

    @torch.no_grad()
    def narrow_noise(self, final_std: float, share: float) -> None:
        """Bound the noise, `share` of the way from its widest to `final_std`.

        Otherwise the policy relies on noise to get unstuck, and a deployed policy has no noise.
        """
        if not self.spec.action.discrete:
            self.log_std.clamp_(max=(1 - share) * MAX_LOG_STD + share * math.log(final_std))

    def distribution(self, output: Tensor) -> Tensor:
        """Return logits, or `[mean, log std]`, from the action head's output."""
        if self.spec.action.discrete:
            return output
        return torch.cat([output, self.log_std.clamp(max=MAX_LOG_STD).expand_as(output)], -1)
