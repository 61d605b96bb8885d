"""TD7 (Fujimoto et al. 2023, arXiv:2306.02451)."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from ros_ppo.algorithms.state import NonFiniteUpdateError, Statistics, Trainable, choose_device
from ros_ppo.buffers import ReplayBuffer, ReplaySample
from ros_ppo.errors import RosPpoError
from ros_ppo.models.augment import augment
from ros_ppo.models.encoders import joined
from ros_ppo.models.td7 import Td7Actor, Td7Networks
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_MIN_SHIFT = 2


class _State(NamedTuple):
    """Encoded observations: the actor's, and with the critic-only ones too."""

    actor: Tensor
    critic: Tensor


class TD7(Trainable):
    """TD3 with learned state-action embeddings, prioritised replay and clipped value targets.

    Images go through an encoder that only the critics' loss trains, with random shifts, as in
    DrQ-v2 (Yarats et al. 2021, arXiv:2107.09645). Its features stand in for the paper's state.
    """

    model: Td7Networks

    def __init__(self, spec: Spec, settings: Settings) -> None:
        if spec.action.discrete:
            raise RosPpoError("algorithm td7 needs continuous actions: use ppo for this task")
        torch.manual_seed(settings.seed)
        self.spec, self.settings = spec, settings
        self.device = choose_device(settings.device)
        self.model = model = Td7Networks(spec, settings).to(self.device)
        judging = [model.embedding, model.critics, model.actor.encoders]
        self.optimizers = [
            torch.optim.Adam([p for part in judging for p in part.parameters()], fused=True),
            torch.optim.Adam(model.actor.head.parameters(), fused=True),
        ]
        shift = max(settings.augment.shift, _MIN_SHIFT)
        self._augment = settings.augment.model_copy(update={"shift": shift})

    def update(self, replay: ReplayBuffer, gradient_steps: int) -> Statistics:
        """Take that many gradient steps.

        Raises `NonFiniteUpdateError`, with the networks unchanged, if the result is not finite.
        """
        td7, model = self.settings.td7, self.model
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = td7.learning_rate
        history: dict[str, list[Tensor]] = defaultdict(list)
        with self.undone_unless_finite() as statistics:
            model.actor.log_std.fill_(math.log(td7.exploration_noise))
            for _ in range(gradient_steps):
                for name, value in self._step(replay).items():
                    history[name].append(value.detach())
            statistics.update({k: torch.stack(v).mean().item() for k, v in history.items()})
        return statistics

    def _step(self, replay: ReplayBuffer) -> dict[str, Tensor]:
        td7, model = self.settings.td7, self.model
        batch = replay.sample(
            td7.batch_size, gamma=td7.gamma, n_step=td7.n_step, device=self.device
        )
        state = self._encode(model.actor, batch.observations)
        with torch.no_grad():
            following = self._encode(model.target_actor, batch.next_observations)
            target = self._target(batch, following)
            next_embedded = model.embedding(following.actor)
            embedded = model.actor.embedding(state.actor)
            with_action = model.actor.embedding.with_action(embedded, batch.action)

        predicted = model.embedding.with_action(model.embedding(state.actor.detach()), batch.action)
        embedding_loss = torch.nn.functional.mse_loss(predicted, next_embedded)
        values = model.critics(state.critic, batch.action, embedded, with_action)
        targets = target[:, None].expand_as(values)
        huber = torch.nn.functional.huber_loss(values, targets, delta=replay.min_priority)
        critic_loss = 2 * huber
        # The two losses share no weights, so one step serves both.
        self._descend(0, embedding_loss + critic_loss)

        errors = (values.detach() - targets).abs().amax(-1)
        if not errors.isfinite().all():
            raise NonFiniteUpdateError(
                "the critics gave NaN or infinity: the update was thrown away"
            )
        replay.update_priorities(batch.indices, errors.cpu().numpy())

        losses = {"embedding_loss": embedding_loss, "value_loss": critic_loss, "q": target.mean()}
        steps = int(model.gradient_steps.add_(1))
        if steps % td7.actor_period == 0:
            detached = _State(state.actor.detach(), state.critic.detach())
            losses["policy_loss"] = self._actor_loss(batch, detached, embedded)
            self._descend(1, losses["policy_loss"])
        if steps % td7.target_period == 0:
            model.advance_targets()
            replay.reset_max_priority()
        return losses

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

    def _actor_loss(self, batch: ReplaySample, state: _State, embedded: Tensor) -> Tensor:
        model = self.model
        action = torch.tanh(model.actor.head(state.actor, embedded))
        with_action = model.actor.embedding.with_action(embedded, action)
        value = model.critics(state.critic, action, embedded, with_action)
        cloning = ((action - batch.action) ** 2).mean(-1) * batch.demonstrated
        weight = self.settings.td7.cloning_weight * value.abs().mean().detach()
        return -value.mean() + weight * cloning.mean()

    def _encode(self, actor: Td7Actor, observations: dict[str, Tensor]) -> _State:
        features = actor.encoders(augment(observations, self._augment))
        return _State(joined(features, actor.keys), joined(features, features))

    def _descend(self, which: int, loss: Tensor) -> None:
        optimizer = self.optimizers[which]
        optimizer.zero_grad()
        loss.backward(inputs=optimizer.param_groups[0]["params"])
        optimizer.step()
