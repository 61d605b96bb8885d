"""TD7 (Fujimoto et al. 2023, arXiv:2306.02451)."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.algorithms.optimizer import FlatAdam
from ros_ppo.algorithms.state import NonFiniteUpdateError, Statistics, Trainable, choose_device
from ros_ppo.buffers import ReplayBuffer, ReplaySample
from ros_ppo.errors import RosPpoError
from ros_ppo.models.augment import augment
from ros_ppo.models.encoders import joined
from ros_ppo.models.precision import autocast, training_dtype
from ros_ppo.models.td7 import Td7Actor, Td7Networks
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_MIN_SHIFT = 2
_FIRST_NOISE = 0.8
_LARGE_WIDTH = 128


class _State(NamedTuple):
    """Encoded observations: the actor's, and with the critic-only ones too."""

    actor: Tensor
    critic: Tensor


class TD7(Trainable):
    """TD3 with learned state-action embeddings, prioritised replay and clipped value targets.

    Images go through an encoder, with random shifts, that the critics train, as in DrQ-v2 (Yarats
    et al. 2021, arXiv:2107.09645), and a model of the reward. Its features are the paper's state.
    """

    model: Td7Networks

    def __init__(self, spec: Spec, settings: Settings) -> None:
        if spec.action.discrete:
            raise RosPpoError("algorithm td7 needs continuous actions: use ppo for this task")
        torch.manual_seed(settings.seed)
        self.spec, self.settings = spec, settings
        self.device = choose_device(settings.device)
        self.model = model = Td7Networks(spec, settings).to(self.device)
        judging = nn.ModuleList(
            [model.embedding, model.critics, model.reward, model.actor.encoders]
        )
        self.optimizers = [FlatAdam(judging.parameters()), FlatAdam(model.actor.head.parameters())]
        large = settings.td7.hidden_size >= _LARGE_WIDTH
        dtype = training_dtype(settings.td7.precision, self.device, large=large)
        self._autocast = autocast(dtype, self.device)
        shift = max(settings.augment.shift, _MIN_SHIFT)
        self._augment = settings.augment.model_copy(update={"shift": shift})

    def update(
        self, replay: ReplayBuffer, gradient_steps: int, *, offline: bool = False
    ) -> Statistics:
        """Take that many gradient steps. `offline` ones hold the actor near the stored actions.

        Raises `NonFiniteUpdateError`, with the networks unchanged, if the result is not finite.
        """
        td7, model = self.settings.td7, self.model
        history: dict[str, list[Tensor]] = defaultdict(list)
        with self.undone_unless_finite() as statistics:
            for _ in range(gradient_steps):
                for name, value in self._step(replay, offline).items():
                    history[name].append(value.detach())
            left = 1 - int(model.gradient_steps) / td7.noise_steps if td7.noise_steps else 0
            noise = td7.exploration_noise + max(left, 0) * (_FIRST_NOISE - td7.exploration_noise)
            model.actor.log_std.fill_(math.log(noise))
            statistics.update({k: torch.stack(v).mean().item() for k, v in history.items()})
        return statistics

    def _step(self, replay: ReplayBuffer, offline: bool) -> dict[str, Tensor]:
        td7, model = self.settings.td7, self.model
        batch = replay.sample(
            td7.batch_size, gamma=td7.gamma, n_step=td7.n_step, device=self.device
        )
        with self._autocast:
            state = self._encode(model.actor, batch.observations)
            embedded = model.actor.embedding(state.actor.detach())
            loss, errors, losses = self._critic_loss(batch, state, embedded, replay.min_priority)
        self.optimizers[0].descend(loss, td7.learning_rate)

        if not errors.isfinite().all():
            raise NonFiniteUpdateError(
                "the critics gave NaN or infinity: the update was thrown away"
            )
        replay.update_priorities(batch.indices, errors.cpu().numpy())

        steps = int(model.gradient_steps.add_(1))
        if steps % td7.actor_period == 0:
            detached = _State(state.actor.detach(), state.critic.detach())
            with self._autocast:
                losses["policy_loss"] = self._actor_loss(batch, detached, embedded, offline)
            self.optimizers[1].descend(losses["policy_loss"], td7.learning_rate)
        if steps % td7.target_period == 0:
            model.advance_targets()
            replay.reset_max_priority()
        return losses

    def _critic_loss(
        self, batch: ReplaySample, state: _State, embedded: Tensor, huber_delta: float
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the loss of all but the actor's head, each step's TD error, and statistics."""
        td7, model = self.settings.td7, self.model
        with torch.no_grad():
            following = self._encode(model.target_actor, batch.next_observations)
            target = self._target(batch, following)
            next_embedded = model.embedding(following.actor)
            with_action = model.actor.embedding.with_action(embedded, batch.action)

        predicted = model.embedding.with_action(model.embedding(state.actor.detach()), batch.action)
        embedding_loss = nn.functional.mse_loss(predicted, next_embedded)
        values = model.critics(state.critic, batch.action, embedded, with_action)
        targets = target[:, None].expand_as(values)
        huber = nn.functional.huber_loss(values, targets, delta=huber_delta)
        losses = {"embedding_loss": embedding_loss, "value_loss": 2 * huber, "q": target.mean()}
        loss = embedding_loss + losses["value_loss"]
        if td7.reward_model_weight:
            losses["reward_loss"] = model.reward.loss(
                state.critic, batch.action, batch.reward_terms
            )
            loss = loss + td7.reward_model_weight * losses["reward_loss"]
        return loss, (values.detach() - targets).abs().amax(-1), losses

    def _target(self, batch: ReplaySample, following: _State) -> Tensor:
        td7, model = self.settings.td7, self.model
        embedded = model.target_actor.embedding(following.actor)
        noise = torch.randn_like(batch.action) * td7.target_noise
        action = torch.tanh(model.target_actor.head(following.actor, embedded))
        action = (action + noise.clamp(-td7.target_noise_clip, td7.target_noise_clip)).clamp(-1, 1)
        with_action = model.target_actor.embedding.with_action(embedded, action)
        value = model.target_critics(following.critic, action, embedded, with_action).amin(-1)
        # Values never seen before are extrapolation, so they are cut off.
        target = batch.reward + batch.discount * value.clamp(*model.target_range)
        model.value_range.copy_(torch.stack(torch.cat([target, model.value_range]).aminmax()))
        return target

    def _actor_loss(
        self, batch: ReplaySample, state: _State, embedded: Tensor, offline: bool
    ) -> Tensor:
        td7, model = self.settings.td7, self.model
        unbounded = model.actor.head(state.actor, embedded)
        action = torch.tanh(unbounded)
        with_action = model.actor.embedding.with_action(embedded, action)
        value = model.critics(state.critic, action, embedded, with_action)
        loss = td7.saturation_weight * unbounded.square().mean() - value.mean()
        if offline:
            weight = td7.cloning_weight * value.abs().mean().detach()
            loss = loss + weight * nn.functional.mse_loss(action, batch.action)
        return loss

    def _encode(self, actor: Td7Actor, observations: dict[str, Tensor]) -> _State:
        features = actor.encoders(augment(observations, self._augment))
        return _State(joined(features, actor.keys), joined(features, features))
