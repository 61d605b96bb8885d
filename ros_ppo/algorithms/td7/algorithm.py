"""TD7's update, and its choice of the policy to deploy."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ros_ppo.algorithms.base import NonFiniteUpdateError, Statistics, means
from ros_ppo.algorithms.off_policy import OffPolicy
from ros_ppo.algorithms.td7.assessment import Assessment
from ros_ppo.algorithms.td7.losses import Td7Losses
from ros_ppo.algorithms.td7.networks import WIDEST_NOISE, Td7Actor, Td7Networks
from ros_ppo.buffers import ReplayBuffer
from ros_ppo.errors import RosPpoError
from ros_ppo.models.augment import augment
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Spec
from ros_ppo.wire.messages import Sourced

_MIN_SHIFT = 2
# Gradient steps between priority updates. Reading the TD errors makes the CPU wait for the GPU.
_PRIORITY_PERIOD = 8


class TD7(OffPolicy):
    """TD3 with learned state-action embeddings, prioritised replay and clipped value targets.

    Images go through an encoder, with random shifts, as in DrQ-v2 (Yarats et al. 2021,
    arXiv:2107.09645). The critics and a reward model train the encoder. Its features are the state
    in TD7's paper.
    """

    model: Td7Networks

    def __init__(self, spec: Spec, settings: Settings) -> None:
        if spec.action.discrete:
            raise RosPpoError("algorithm td7 needs continuous actions: use ppo for this task")
        super().__init__(spec, settings)
        td7 = settings.td7
        self.random_steps, self.updates_per_step = td7.random_steps, td7.updates_per_step
        self.model = model = Td7Networks(spec, settings).to(self.device)
        self.explorer = model.actor
        critic = nn.ModuleList([model.embedding, model.critics, model.reward, model.actor.encoders])
        self.optimizers = [
            torch.optim.AdamW(each.parameters(), weight_decay=td7.weight_decay, fused=True)
            for each in (critic, model.actor.head)
        ]
        shift = max(settings.augment.shift, _MIN_SHIFT)
        self._augment = settings.augment.model_copy(update={"shift": shift})
        self._assessment = Assessment(model.checkpoint_record)

    @classmethod
    def check(cls, settings: Settings) -> None:
        if settings.policy.memory not in ("auto", "none") or settings.action.commands:
            raise RosPpoError("algorithm td7 needs continuous actions and policy.memory none")

    @property
    def deployed(self) -> Td7Actor:
        return self.model.checkpoint_actor

    def start(
        self, demonstrations: list[Sourced], earlier: Iterable[Sourced] = (), *, resumed: bool
    ) -> None:
        super().start(demonstrations, earlier, resumed=resumed)
        if not resumed:  # The run that `init_from` names may have had another task.
            self.model.checkpoint_record.zero_()
            if demonstrations:
                self._deploy_unassessed()

    def learn(self, segments: list[Sourced], step: int) -> Statistics:
        td7 = self.settings.td7
        if not self.take(segments):
            return {}
        if step < td7.checkpoint_after:
            statistics = self.catch_up()
            self._deploy_unassessed()
            return statistics
        episodes = [each for _, segment in segments for each in segment.episodes]
        weights = self.replay.reward_weights
        verdict = self._assessment.judge(episodes, td7.checkpoint_episodes, weights)
        if verdict == "better":
            self.deployed.load_state_dict(self.explorer.state_dict())
        return {} if verdict == "undecided" else self.catch_up()

    def update(self, replay: ReplayBuffer, gradient_steps: int) -> Statistics:
        """Raises `NonFiniteUpdateError`, with nothing changed, if the result is not finite."""
        td7, model = self.settings.td7, self.model
        max_noise = max(td7.exploration_noise, WIDEST_NOISE if td7.entropy_bonus else 0)
        history, errors = [], []
        with self.undone_unless_finite() as statistics:
            model.actor.noise_range.copy_(torch.tensor([td7.exploration_noise, max_noise]))
            last = int(model.gradient_steps.add_(gradient_steps))
            for step in range(last - gradient_steps + 1, last + 1):
                batch = replay.sample(
                    td7.batch_size, gamma=td7.gamma, n_step=td7.n_step, device=self.device
                )
                batch.observations = augment(batch.observations, self._augment)
                batch.next_observations = augment(batch.next_observations, self._augment)
                losses = Td7Losses(model, td7, batch, batch.indices < self.recorded)
                loss, td_errors = losses.critic_loss(replay.min_priority)
                self._gradient_step(self.optimizers[0], loss)
                if step % td7.actor_period == 0:
                    self._gradient_step(self.optimizers[1], losses.actor_loss())
                history.append({name: each.detach() for name, each in losses.figures.items()})
                errors.append((batch.indices, td_errors))
                if step % _PRIORITY_PERIOD == 0 or step == last:
                    _prioritize(replay, errors)
                    errors = []
                if step % td7.target_period == 0:
                    model.advance_targets()
                    replay.reset_max_priority()
            statistics |= means(history)
        return statistics

    def _gradient_step(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        (group,) = optimizer.param_groups
        group["lr"] = self.settings.td7.learning_rate
        optimizer.zero_grad()
        loss.backward(inputs=[each for each in group["params"] if each.requires_grad])
        optimizer.step()

    def _deploy_unassessed(self) -> None:
        """Deploy the target actor: the explorer can fail just after it gets a new embedding."""
        self.deployed.load_state_dict(self.model.target_actor.state_dict())


def _prioritize(replay: ReplayBuffer, batches: list[tuple[Array, Tensor]]) -> None:
    indices, parts = zip(*batches, strict=True)
    errors = torch.cat(parts).cpu().numpy()
    if not np.isfinite(errors).all():
        raise NonFiniteUpdateError("the critics gave NaN or infinity: the update was thrown away")
    replay.update_priorities(np.concatenate(indices), errors)
