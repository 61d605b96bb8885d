"""Soft actor-critic (Haarnoja et al. 2018, arXiv:1812.05905), as an algorithm of your own.

ros-ppo gym Pendulum-v1 --steps 15000 -p algorithm:=examples/sac.py:SAC

Robots draw from a normal and clip it to the bounds, so this SAC does too, in place of a tanh.
"""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor, nn

from ros_ppo import RosPpoError
from ros_ppo.algorithms import OffPolicy
from ros_ppo.buffers import ReplayBuffer, ReplaySample
from ros_ppo.models.encoders import Encoders, joined
from ros_ppo.models.user_encoder import fixed_copy
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

WIDTH = 64
LEAST_LOG_STD = -5.0


def layers(inputs: int, outputs: int) -> nn.Sequential:
    hidden = nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))


class Actor(nn.Module):
    memory_size = 0

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__()
        self.keys = list(spec.actor_observations)
        self.encoders = Encoders(spec, settings)
        self.head = layers(self.encoders.size(self.keys), 2 * spec.action.size)

    def forward(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        mean, spread = self.head(joined(features, self.keys)).chunk(2, -1)
        return mean.tanh(), LEAST_LOG_STD * (spread - 2).sigmoid()

    def act(self, observations: Mapping[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """What robots run. It returns `[mean, log std]`, and the next memory."""
        return torch.cat(self(self.encoders(observations)), -1), memory

    def draw(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return an action that passes gradients on, and its log-probability before clipping."""
        mean, log_std = self(features)
        normal = torch.distributions.Normal(mean, log_std.exp(), validate_args=False)
        action = normal.rsample()
        return action.clamp(-1, 1), normal.log_prob(action).sum(-1)


class Critics(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.twins = nn.ModuleList([layers(inputs, 1), layers(inputs, 1)])

    def forward(self, features: Mapping[str, Tensor], action: Tensor) -> Tensor:
        inputs = torch.cat([joined(features, features), action], -1)
        return torch.cat([twin(inputs) for twin in self.twins], -1)


class SAC(OffPolicy):
    class Parameters(OffPolicy.Parameters):
        """Set these as, for example, `-p algorithm_parameters.tau:=0.02`."""

        batch_size: int = Field(128, ge=1, le=100_000)
        learning_rate: float = Field(1e-3, gt=0)
        gamma: float = Field(0.99, ge=0, le=1)
        tau: float = Field(0.01, gt=0, le=1)

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__(spec, settings)
        if spec.action.discrete:
            raise RosPpoError("SAC needs continuous actions")
        self.explorer = actor = Actor(spec, settings)
        self.critics = Critics(actor.encoders.size(spec.observations) + spec.action.size)
        self.targets = fixed_copy(self.critics)
        self.log_alpha = nn.ParameterList([torch.zeros(())])
        self.model = nn.ModuleList([actor, self.critics, self.targets, self.log_alpha])
        self.model.to(self.device)
        rate = self.parameters.learning_rate
        # The critics train the encoders, and the actor only uses them.
        self.optimizers = [
            torch.optim.Adam(nn.ModuleList(parts).parameters(), rate, fused=True)
            for parts in ([self.critics, actor.encoders], [actor.head, self.log_alpha])
        ]

    def update(self, replay: ReplayBuffer, gradient_steps: int) -> dict[str, float]:
        figures, own = {}, self.parameters
        for _ in range(gradient_steps):
            figures = self.step(replay.sample(own.batch_size, gamma=own.gamma, device=self.device))
        return {name: value.item() for name, value in figures.items()}

    def step(self, batch: ReplaySample) -> dict[str, Tensor]:
        actor, alpha = self.explorer, self.log_alpha[0].detach().exp()
        with torch.no_grad():
            following = actor.encoders(batch.next_observations)
            action, log_prob = actor.draw(following)
            soft_value = self.targets(following, action).amin(-1) - alpha * log_prob
            target = batch.reward + batch.discount * soft_value
        features = actor.encoders(batch.observations)
        value_loss = (self.critics(features, batch.action) - target[:, None]).square().mean()
        descend(self.optimizers[0], value_loss)

        features = {key: each.detach() for key, each in features.items()}
        action, log_prob = actor.draw(features)
        policy_loss = (alpha * log_prob - self.critics(features, action).amin(-1)).mean()
        alpha_loss = -self.log_alpha[0] * (log_prob.detach().mean() - self.spec.action.size)
        descend(self.optimizers[1], policy_loss + alpha_loss)

        for old, new in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
            old.lerp_(new.detach(), self.parameters.tau)
        return {"value_loss": value_loss, "policy_loss": policy_loss, "alpha": alpha}


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
