"""TD7's networks."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.encoders import Encoders, joined
from ros_ppo.models.user_encoder import fixed_copy
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Spec

WIDEST_NOISE = 1.0
_SCALE_STEP = 0.01
# Normalisers keep the statistics of the first, random steps. Later observations lie far outside.
_OUTLIER = 100.0


class UnitScale(nn.Module):
    """The paper's AvgL1Norm, which keeps an embedding from growing or collapsing."""

    def forward(self, features: Tensor) -> Tensor:
        return features / features.abs().mean(-1, keepdim=True).clamp(min=1e-8)


def _three_layers(inputs: int, width: int, outputs: int, kind: type[nn.Module]) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), kind(), nn.Linear(width, width), kind(), nn.Linear(width, outputs)
    )


class Embedding(nn.Module):
    """Embeds a state, and predicts the next state's embedding from that and an action."""

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self.state = _three_layers(features, width, width, nn.ELU).append(UnitScale())
        self.action_state = _three_layers(actions + width, width, width, nn.ELU)

    def forward(self, embedded: Tensor, action: Tensor) -> Tensor:
        return self.action_state(torch.cat([action, embedded], -1))


class Head(nn.Module):
    """Layers on a raw input and its embeddings: an actor, or one critic."""

    def __init__(self, inputs: int, embeddings: int, width: int, outputs: int, actor: bool):
        super().__init__()
        self.input = nn.Sequential(nn.Linear(inputs, width), UnitScale())
        activation = nn.ReLU if actor else nn.ELU
        self.layers = _three_layers((1 + embeddings) * width, width, outputs, activation)

    def forward(self, inputs: Tensor, *embeddings: Tensor) -> Tensor:
        return self.layers(torch.cat([self.input(inputs), *embeddings], -1))


class Critics(nn.Module):
    """The twin critics."""

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self.first, self.second = (Head(features + actions, 2, width, 1, False) for _ in range(2))

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.cat([self.first(*inputs), self.second(*inputs)], -1)


class RewardModel(nn.Module):
    """Predicts each term of a step's reward, in units of that term's usual size.

    In the critics' loss, rare large terms dominate the small, dense ones. But an image encoder
    learns most from the dense terms.
    """

    mean_square: Tensor

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features + actions, width), nn.ELU(), nn.Linear(width, len(REWARD_TERMS))
        )
        self.register_buffer("mean_square", torch.zeros(len(REWARD_TERMS)))

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.layers(torch.cat([state, action], -1))

    def scaled(self, terms: Tensor) -> Tensor:
        """Update each term's running scale, and return the terms divided by it."""
        terms = nn.functional.pad(terms, (0, len(REWARD_TERMS) - terms.shape[-1]))
        share = torch.where(self.mean_square > 0, _SCALE_STEP, 1.0)
        self.mean_square.lerp_(terms.square().mean(0), share)
        return terms / self.mean_square.sqrt().clamp(min=1e-8)


class Td7Actor(nn.Module):
    """All that acting needs: the encoders, the fixed embedding and the actor's head."""

    memory_size = 0
    noise_range: Tensor

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.keys = list(spec.actor_observations)
        self.encoders = Encoders(spec, settings, _OUTLIER)
        features, width = self.encoders.size(self.keys), settings.td7.hidden_size
        self.embedding = Embedding(features, spec.action.size, width)
        self.head = Head(features, 1, width, 2 * spec.action.size, actor=True)
        self.register_buffer("noise_range", torch.full((2,), WIDEST_NOISE))

    def act(self, observations: Mapping[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(distribution, memory)` as PPO's actor does. The noise is for exploring."""
        state = joined(self.encoders(observations), self.keys)
        mean, std = self.distribution(self.head(state, self.embedding.state(state)))
        return torch.cat([mean, std.log()], -1), memory

    def distribution(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """Return the action's mean and standard deviation, from the head's output."""
        mean, spread = output.chunk(2, -1)
        least, most = self.noise_range.unbind()
        return mean.tanh(), least + (most - least) * spread.sigmoid()


class Td7Networks(nn.Module):
    """The networks being trained, their fixed and target copies, and TD7's running values."""

    value_range: Tensor
    target_range: Tensor
    gradient_steps: Tensor
    checkpoint_record: Tensor

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.actor = Td7Actor(spec, settings)
        features = self.actor.encoders.size(spec.observations)
        actions, width = spec.action.size, settings.td7.hidden_size
        self.critics = Critics(features, actions, width)
        self.reward = RewardModel(features, actions, width)
        self.embedding = copy.deepcopy(self.actor.embedding)
        self.actor.embedding.requires_grad_(False)
        self.target_actor = fixed_copy(self.actor)
        self.target_critics = fixed_copy(self.critics)
        self.checkpoint_actor = fixed_copy(self.actor)
        self.register_buffer("value_range", torch.zeros(2))
        self.register_buffer("target_range", torch.zeros(2))
        self.register_buffer("gradient_steps", torch.zeros((), dtype=torch.int64))
        self.register_buffer("checkpoint_record", torch.zeros(1 + len(REWARD_TERMS)).double())

    def advance_targets(self) -> None:
        """Update the target networks and the fixed embedding."""
        self.target_actor.load_state_dict(self.actor.state_dict())
        self.target_critics.load_state_dict(self.critics.state_dict())
        self.actor.embedding.load_state_dict(self.embedding.state_dict())
        self.target_range.copy_(self.value_range)
