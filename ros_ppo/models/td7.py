"""TD7's networks."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.encoders import Encoders, joined
from ros_ppo.models.precision import Output
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Spec

_SCALE_STEP = 0.01
# The normalisers keep the statistics of the first, random steps. Trained driving goes far beyond.
_OUTLIER = 100.0


def _unit_scale(features: Tensor) -> Tensor:
    """The paper's AvgL1Norm, which keeps an embedding from growing or collapsing."""
    return features / features.abs().mean(-1, keepdim=True).clamp(min=1e-8)


def _three_layers(inputs: int, last: nn.Linear, activation: type[nn.Module]) -> nn.Module:
    width = last.in_features
    return nn.Sequential(
        nn.Linear(inputs, width), activation(), nn.Linear(width, width), activation(), last
    )


class Embedding(nn.Module):
    """Embeds a state, and predicts from that and an action the next state's embedding."""

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self._state = _three_layers(features, nn.Linear(width, width), nn.ELU)
        self._state_action = _three_layers(width + actions, nn.Linear(width, width), nn.ELU)

    def forward(self, state: Tensor) -> Tensor:
        return _unit_scale(self._state(state))

    def with_action(self, embedded: Tensor, action: Tensor) -> Tensor:
        return self._state_action(torch.cat([embedded, action], -1))


class Head(nn.Module):
    """Layers on a raw input and its embeddings: an actor, or one critic."""

    def __init__(self, inputs: int, embeddings: int, width: int, outputs: int, actor: bool):
        super().__init__()
        self._input = nn.Linear(inputs, width)
        activation = nn.ReLU if actor else nn.ELU
        self._layers = _three_layers((1 + embeddings) * width, Output(width, outputs), activation)

    def forward(self, inputs: Tensor, *embeddings: Tensor) -> Tensor:
        return self._layers(torch.cat([_unit_scale(self._input(inputs)), *embeddings], -1))


class Critics(nn.Module):
    """The twin critics."""

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self.twins = nn.ModuleList(Head(features + actions, 2, width, 1, False) for _ in range(2))

    def forward(self, state: Tensor, action: Tensor, *embeddings: Tensor) -> Tensor:
        inputs = torch.cat([state, action], -1)
        return torch.cat([twin(inputs, *embeddings) for twin in self.twins], -1)


class RewardModel(nn.Module):
    """Predicts each term of a step's reward, in units of that term's usual size.

    In the critics' loss, rare large terms drown the small ones that come with every step, and it
    is those that show an image encoder where to look.
    """

    mean_square: Tensor

    def __init__(self, features: int, actions: int, width: int) -> None:
        super().__init__()
        self._layers = nn.Sequential(
            nn.Linear(features + actions, width), nn.ELU(), Output(width, len(REWARD_TERMS))
        )
        self.register_buffer("mean_square", torch.zeros(len(REWARD_TERMS)))

    def loss(self, state: Tensor, action: Tensor, terms: Tensor) -> Tensor:
        terms = nn.functional.pad(terms, (0, len(REWARD_TERMS) - terms.shape[-1]))
        share = torch.where(self.mean_square > 0, _SCALE_STEP, 1.0)
        self.mean_square.lerp_(terms.square().mean(0), share)
        predicted = self._layers(torch.cat([state, action], -1))
        scaled = terms / self.mean_square.sqrt().clamp(min=1e-8)
        return nn.functional.huber_loss(predicted, scaled, reduction="sum") / len(terms)


class Td7Actor(nn.Module):
    """All that acting needs: the encoders, the fixed embedding and the actor's head."""

    memory_size = 0
    log_std: Tensor

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.keys = list(spec.actor_observations)
        self.encoders = Encoders(spec.observations, settings.policy, _OUTLIER)
        features, width = self.encoders.size(self.keys), settings.td7.hidden_size
        self.embedding = Embedding(features, spec.action.size, width).requires_grad_(False)
        self.head = Head(features, 1, width, spec.action.size, actor=True)
        self.register_buffer("log_std", torch.zeros(spec.action.size))

    def act(self, observations: Mapping[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(distribution, memory)` as PPO's actor does. The noise is for exploring."""
        state = joined(self.encoders(observations), self.keys)
        mean = torch.tanh(self.head(state, self.embedding(state)))
        return torch.cat([mean, self.log_std.expand_as(mean)], -1), memory


class Td7Networks(nn.Module):
    """The networks being trained, their fixed and target copies, and TD7's running figures."""

    value_range: Tensor
    target_range: Tensor
    gradient_steps: Tensor

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.actor = Td7Actor(spec, settings)
        features = self.actor.encoders.size(spec.observations)
        self.critics = Critics(features, spec.action.size, settings.td7.hidden_size)
        self.reward = RewardModel(features, spec.action.size, settings.td7.hidden_size)
        self.embedding = copy.deepcopy(self.actor.embedding).requires_grad_(True)
        self.target_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self.checkpoint_actor = copy.deepcopy(self.target_actor)
        self.register_buffer("value_range", torch.zeros(2))
        self.register_buffer("target_range", torch.zeros(2))
        self.register_buffer("gradient_steps", torch.zeros((), dtype=torch.int64))

    def advance_targets(self) -> None:
        """Move each copy on by one generation."""
        self.target_actor.load_state_dict(self.actor.state_dict())
        self.target_critics.load_state_dict(self.critics.state_dict())
        self.actor.embedding.load_state_dict(self.embedding.state_dict())
        self.target_range.copy_(self.value_range)
