"""TD7's losses on one batch. `test/algorithms/test_td7_gradient.py` holds them to autograd."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.buffers import ReplaySample
from ros_ppo.models.encoders import joined, parted
from ros_ppo.models.td7 import Td7Networks
from ros_ppo.models.td7_passes import HeadPass, Passes
from ros_ppo.models.working_weights import Features
from ros_ppo.settings.learning import Td7Settings
from ros_ppo.spec import Array

_RIVAL_NOISE = 0.5


class _State(NamedTuple):
    """Encoded observations: the actor's, those with the critic-only ones too, and the embedding."""

    actor: Tensor
    critic: Tensor
    embedded: Tensor


class Td7Losses:
    """Each loss writes its gradient into the passes that it trains, and its size into `figures`.

    `acting` has the actor's head, `judging` all else that learns, and `fixed` the copies.
    `recorded` marks the steps of recorded driving. Call `of_judging` first.
    """

    def __init__(
        self,
        model: Td7Networks,
        settings: Td7Settings,
        batch: ReplaySample,
        recorded: Array,
        judging: Passes,
        acting: Passes,
        fixed: Passes,
    ) -> None:
        self._model, self._settings, self._batch = model, settings, batch
        self._judging, self._acting, self._fixed = judging, acting, fixed
        self._imitated = torch.from_numpy(recorded.nonzero()[0]).to(batch.action.device)
        self._features, self._encoders_backward = judging.encode(
            model.actor.encoders, batch.observations
        )
        self._state = self._embed(self._features, model.actor.embedding.state)
        self.figures: dict[str, Tensor] = {}

    def of_judging(self, huber_delta: float) -> Tensor:
        """Return the size of each step's TD error."""
        target_actor, features = self._model.target_actor, self._features
        seen, _ = self._fixed.encode(target_actor.encoders, self._batch.next_observations)
        following = self._embed(seen, target_actor.embedding.state)
        self._of_embedding(following.actor)
        inputs = torch.cat([self._state.critic, self._batch.action], 1)
        target = self._target(following)
        if len(self._imitated):
            self._pass_over_mistakes(target)
        errors, d_inputs = self._of_critics(inputs, target, huber_delta)
        d_inputs += self._of_reward_model(inputs)
        d_state = d_inputs[:, : self._state.critic.shape[1]]
        self._encoders_backward(parted(d_state, features, features).__getitem__)
        return errors.abs().amax(1)

    def of_acting(self) -> None:
        actor, state, td7 = self._model.actor, self._state, self._settings
        head = self._acting.head(actor.head, state.actor, state.embedded)
        unbounded, spread = head.output.chunk(2, 1)
        mean, std = actor.distribution(head.output)
        noise = torch.randn_like(mean) if td7.entropy_bonus else 0.0
        drawn = mean + std * noise
        value, d_drawn = self._value_of(drawn.clamp(-1, 1))
        d_mean = d_drawn * (drawn.abs() <= 1)
        d_std = d_mean * noise - td7.entropy_bonus / len(std) / std
        loss = td7.saturation_weight * unbounded.square().mean() - value.mean()
        loss -= td7.entropy_bonus * std.log().sum(1).mean()
        if len(rows := self._imitated):
            weight = td7.cloning_weight * value.abs().mean()
            apart = (mean - self._batch.action)[rows]
            loss += weight * apart.square().sum() / mean.numel()
            d_mean[rows] += apart * (2 * weight / mean.numel())
        d_unbounded = d_mean * (1 - mean.square())
        d_unbounded.add_(unbounded, alpha=2 * td7.saturation_weight / mean.numel())
        d_spread = d_std * (std - actor.noise_range[0]) * (1 - spread.sigmoid())
        head.backward(torch.cat([d_unbounded, d_spread], 1))
        self.figures |= {"policy_loss": loss, "noise": std.mean()}

    def _embed(self, features: Features, embedding: nn.Sequential) -> _State:
        actor = joined(features, self._model.actor.keys)
        return _State(actor, joined(features, features), self._fixed.run(embedding, actor).output)

    def _target(self, following: _State) -> Tensor:
        model, td7, batch, fixed = self._model, self._settings, self._batch, self._fixed
        actor, embedded = model.target_actor, following.embedded
        mean, std = actor.distribution(fixed.head(actor.head, following.actor, embedded).output)
        noise, bound = torch.randn_like(mean), td7.target_noise_clip
        noise = (
            noise * std if td7.entropy_bonus else (noise * td7.target_noise).clamp(-bound, bound)
        )
        action = (mean + noise).clamp(-1, 1)
        with_action = fixed.run(actor.embedding.action_state, action, embedded).output
        inputs = torch.cat([following.critic, action], 1)
        twins = [fixed.head(each, inputs, with_action, embedded) for each in model.target_critics]
        # Values never seen before are extrapolation, so they are cut off.
        target = batch.reward + batch.discount * _values(twins).amin(1).clamp(*model.target_range)
        target += td7.outcome_weight * (batch.outcome - target).clamp(min=0)
        model.value_range.copy_(torch.stack(torch.cat([target, model.value_range]).aminmax()))
        self.figures["q"] = target.mean()
        return target

    def _pass_over_mistakes(self, target: Tensor) -> None:
        """Imitate no step that led to a loss, or to twice the usual one where losses are usual."""
        outcome = self._batch.outcome[self._imitated]
        mistaken = outcome.isfinite() & (outcome < 2 * target.mean().clamp(max=0))
        self._imitated = self._imitated[~mistaken]

    def _of_embedding(self, following: Tensor) -> None:
        embedding, run = self._model.embedding, self._judging.run
        embedded, actions = run(embedding.state, self._state.actor), self._batch.action.shape[1]
        columns = actions + embedded.output.shape[1]
        predicted = run(
            embedding.action_state, self._batch.action, embedded.output, varying=columns
        )
        error = predicted.output - run(embedding.state, following).output
        embedded.backward(predicted.backward(error * (2 / error.numel()))[:, actions:])
        self.figures["embedding_loss"] = error.square().mean(dtype=torch.float32)

    def _of_critics(self, inputs: Tensor, target: Tensor, delta: float) -> tuple[Tensor, Tensor]:
        """Return each twin's TD errors, and the derivative by the inputs."""
        if len(self._imitated) and self._settings.cloning_margin:
            return self._of_critics_with_margin(inputs, target, delta)
        values, backward = self._judge(inputs, self._state.embedded)
        errors = values - target[:, None]
        self.figures["value_loss"], d_values = _huber(errors, delta)
        return errors, backward(d_values)

    def _of_critics_with_margin(
        self, inputs: Tensor, target: Tensor, delta: float
    ) -> tuple[Tensor, Tensor]:
        """Also rank each recorded action above a rival, drawn around the actor's own.

        A recording shows one action in each state, so the critics can only guess at the others,
        and the actor seeks out their highest guess (Hester et al. 2018, arXiv:1704.03732).
        """
        rows, count, actor = self._imitated, len(inputs), self._model.actor
        own, state, embedded = (each[rows] for each in self._state)
        mean, _ = actor.distribution(self._acting.head(actor.head, own, embedded).output)
        rival = (mean + _RIVAL_NOISE * torch.randn_like(mean)).clamp(-1, 1)
        values, backward = self._judge(
            torch.cat([inputs, torch.cat([state, rival], 1)]),
            torch.cat([self._state.embedded, embedded]),
        )
        errors = values[:count] - target[:, None]
        self.figures["value_loss"], d_values = _huber(errors, delta)

        distance = (rival - self._batch.action[rows]).square().mean(1, keepdim=True)
        margin = self._settings.cloning_margin * target.abs().mean() * distance
        loss, d_rivals = _huber((values[count:] + margin - values[rows]).clamp(min=0), delta)
        share = len(rows) / count
        self.figures["margin_loss"], d_rivals = share * loss, share * d_rivals
        d_values[rows] -= d_rivals
        d_inputs = backward(torch.cat([d_values, d_rivals]))
        return errors, d_inputs[:count].index_add(0, rows, d_inputs[count:])

    def _judge(self, inputs: Tensor, embedded: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return each twin's values of states with their actions, and the way back to those."""
        model, action = self._model, inputs[:, -self._batch.action.shape[1] :]
        with_action = self._fixed.run(model.actor.embedding.action_state, action, embedded).output
        twins = [self._judging.head(each, inputs, with_action, embedded) for each in model.critics]

        def backward(d_values: Tensor) -> Tensor:
            first, second = map(HeadPass.backward, twins, d_values.split(1, 1))
            return first[0] + second[0]

        return _values(twins), backward

    def _of_reward_model(self, inputs: Tensor) -> Tensor | float:
        """Return the derivative by the inputs."""
        reward, weight = self._model.reward, self._settings.reward_model_weight
        if not weight:
            return 0.0
        predicted = self._judging.run(reward.layers, inputs, varying=inputs.shape[1])
        errors = predicted.output - reward.scaled(self._batch.reward_terms)
        self.figures["reward_loss"], d_predicted = _huber(errors, 1.0)
        return predicted.backward(weight * d_predicted)

    def _value_of(self, action: Tensor) -> tuple[Tensor, Tensor]:
        """Return each twin's values, and the derivative by the action of minus their mean."""
        model, state, actions = self._model, self._state, action.shape[1]
        layers, inputs = model.actor.embedding.action_state, torch.cat([state.critic, action], 1)
        with_action = self._fixed.run(
            layers, action, state.embedded, learning=False, varying=actions
        )
        embeddings = (with_action.output, state.embedded)
        twins = [
            self._judging.head(each, inputs, *embeddings, learning=False, varying=1)
            for each in model.critics
        ]
        d_value = torch.full_like(twins[0].output, -0.5 / len(action))
        d_inputs, d_with_action = map(torch.add, *(each.backward(d_value) for each in twins))
        return _values(twins), d_inputs[:, -actions:].float() + with_action.backward(d_with_action)


def _values(twins: list[HeadPass]) -> Tensor:
    return torch.cat([each.output for each in twins], 1)


def _huber(errors: Tensor, delta: float) -> tuple[Tensor, Tensor]:
    """Return the loss, summed over each row and averaged over the rows, and its derivative."""
    slope = errors.clamp(-delta, delta)
    return (slope * (errors - slope / 2)).sum() / len(errors), slope / len(errors)
