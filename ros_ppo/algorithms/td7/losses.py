"""TD7's losses on one batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.algorithms.td7.networks import Critics, Td7Actor, Td7Networks
from ros_ppo.buffers import ReplaySample
from ros_ppo.models.encoders import joined
from ros_ppo.settings.learning import Td7Settings
from ros_ppo.spec import Array

_ALTERNATIVE_NOISE = 0.5


class _State(NamedTuple):
    """The actor's features, the critic's (with critic-only observations), and the embedding.

    Only `critic` passes a gradient on to the encoders.
    """

    actor: Tensor
    critic: Tensor
    embedded: Tensor


class Td7Losses:
    """`recorded` marks the steps of recorded driving. Each loss leaves its terms in `figures`."""

    def __init__(
        self, model: Td7Networks, settings: Td7Settings, batch: ReplaySample, recorded: Array
    ) -> None:
        self._model, self._settings, self._batch = model, settings, batch
        self._state = self._encode(model.actor, batch.observations)
        self._next = self._encode(model.target_actor, batch.next_observations)
        self._target = self._value_target()
        self.figures = {"q": self._target.mean()}
        self._recorded = rows = torch.from_numpy(recorded.nonzero()[0]).to(batch.action.device)
        if len(rows):
            # Do not imitate a step whose return is below 0, or below twice a negative mean value.
            outcome = batch.outcome[rows, None]
            self._imitated = ~outcome.isfinite() | (outcome >= 2 * self.figures["q"].clamp(max=0))

    def critic_loss(self, huber_delta: float) -> tuple[Tensor, Tensor]:
        """Return the loss of every network but the actor's head, and each absolute TD error."""
        model, td7, batch, state = self._model, self._settings, self._batch, self._state
        with torch.no_grad():
            next_embedded = model.embedding.state(self._next.actor)
        predicted = model.embedding(model.embedding.state(state.actor), batch.action)
        terms = {"embedding_loss": nn.functional.mse_loss(predicted, next_embedded)}

        values = _values(model.critics, model.actor, state, batch.action)
        errors = values - self._target[:, None]
        terms["value_loss"] = _huber(errors, huber_delta) / len(errors)
        if len(self._recorded) and td7.cloning_margin:
            terms["margin_loss"] = _huber(self._margin_violation(values), huber_delta) / len(errors)
        loss = sum(terms.values())

        if td7.reward_model_weight:
            reward_errors = model.reward(state.critic, batch.action) - model.reward.scaled(
                batch.reward_terms
            )
            terms["reward_loss"] = _huber(reward_errors, 1.0) / len(reward_errors)
            loss = loss + td7.reward_model_weight * terms["reward_loss"]
        self.figures |= terms
        return torch.as_tensor(loss), errors.detach().abs().amax(1)

    def actor_loss(self) -> Tensor:
        model, td7 = self._model, self._settings
        state = self._state._replace(critic=self._state.critic.detach())
        output = model.actor.head(state.actor, state.embedded)
        mean, std = model.actor.distribution(output)
        action = (mean + std * torch.randn_like(mean)).clamp(-1, 1) if td7.entropy_bonus else mean
        values = _values(model.critics, model.actor, state, action)
        loss = -values.mean() - td7.entropy_bonus * std.log().sum(1).mean()
        loss = loss + td7.saturation_weight * output.chunk(2, 1)[0].square().mean()
        if len(self._recorded):
            difference = (mean - self._batch.action)[self._recorded] * self._imitated
            weight = td7.cloning_weight * values.detach().abs().mean()
            loss = loss + weight * difference.square().sum() / mean.numel()
        self.figures |= {"policy_loss": loss, "noise": std.mean()}
        return loss

    def _encode(self, actor: Td7Actor, observations: Mapping[str, Tensor]) -> _State:
        features = actor.encoders(observations, self._settings.precision)
        own = joined(features, actor.keys).detach()
        return _State(own, joined(features, features), actor.embedding.state(own))

    @torch.no_grad()
    def _value_target(self) -> Tensor:
        model, td7, batch, next_state = self._model, self._settings, self._batch, self._next
        actor, bound = model.target_actor, td7.target_noise_clip
        mean, std = actor.distribution(actor.head(next_state.actor, next_state.embedded))
        noise = torch.randn_like(mean)
        noise = (
            noise * std if td7.entropy_bonus else (noise * td7.target_noise).clamp(-bound, bound)
        )
        values = _values(model.target_critics, actor, next_state, (mean + noise).clamp(-1, 1))
        # Clip to the range of earlier targets: values outside it are extrapolation.
        target = batch.reward + batch.discount * values.amin(1).clamp(*model.target_range)
        target += td7.outcome_weight * (batch.outcome - target).clamp(min=0)
        model.value_range.copy_(torch.stack(torch.cat([target, model.value_range]).aminmax()))
        return target

    def _margin_violation(self, values: Tensor) -> Tensor:
        """Return how far the value of a noisy actor action exceeds each recorded action's value.

        A recording shows one action in each state, so the critics may overestimate other actions,
        and the actor would exploit that error (Hester et al. 2018, arXiv:1704.03732).
        """
        rows, actor = self._recorded, self._model.actor
        state = _State(*(each[rows] for each in self._state))
        with torch.no_grad():
            mean, _ = actor.distribution(actor.head(state.actor, state.embedded))
        other = (mean + _ALTERNATIVE_NOISE * torch.randn_like(mean)).clamp(-1, 1)
        distance = (other - self._batch.action[rows]).square().mean(1, keepdim=True)
        margin = self._settings.cloning_margin * self._target.abs().mean() * distance
        excess = _values(self._model.critics, actor, state, other) + margin - values[rows]
        return excess.relu() * self._imitated


def _values(critics: Critics, actor: Td7Actor, state: _State, action: Tensor) -> Tensor:
    """Return both critics' values as `[batch, 2]`, using the actor's fixed embedding."""
    inputs = torch.cat([state.critic, action], 1)
    return critics(inputs, actor.embedding(state.embedded, action), state.embedded)


def _huber(errors: Tensor, delta: float) -> Tensor:
    return nn.functional.huber_loss(errors, torch.zeros_like(errors), "sum", delta)
