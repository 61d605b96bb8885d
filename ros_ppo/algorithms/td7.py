"""TD7 (Fujimoto et al. 2023, arXiv:2306.02451)."""

from __future__ import annotations

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from ros_ppo.algorithms.optimizer import FlatAdam, flattened
from ros_ppo.algorithms.state import NonFiniteUpdateError, Statistics, Trainable, choose_device
from ros_ppo.algorithms.td7_losses import Td7Losses
from ros_ppo.buffers import ReplayBuffer
from ros_ppo.errors import RosPpoError
from ros_ppo.models.augment import augment
from ros_ppo.models.precision import training_dtype
from ros_ppo.models.td7 import WIDEST_NOISE, Td7Networks
from ros_ppo.models.td7_passes import WIDE, Passes
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_MIN_SHIFT = 2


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
        fixed = nn.ModuleList([model.actor.embedding, model.target_actor, model.target_critics])
        self.optimizers = [FlatAdam(judging.parameters()), FlatAdam(model.actor.head.parameters())]
        large = spec.has_images or settings.td7.hidden_size >= WIDE
        dtype = training_dtype(settings.td7.precision, self.device, large=large)
        self._judging = Passes(judging, self.optimizers[0].flat, dtype)
        self._acting = Passes(model.actor.head, self.optimizers[1].flat, dtype)
        self._fixed = Passes(fixed, flattened(fixed.parameters()), dtype)
        shift = max(settings.augment.shift, _MIN_SHIFT)
        self._augment = settings.augment.model_copy(update={"shift": shift})

    @torch.no_grad()
    def update(self, replay: ReplayBuffer, gradient_steps: int, *, recorded: int = 0) -> Statistics:
        """Take that many gradient steps.

        The actions in the first `recorded` slots that `replay` ever wrote are imitated.

        Raises `NonFiniteUpdateError`, with the networks unchanged, if the result is not finite.
        """
        td7, model = self.settings.td7, self.model
        most_noise = max(td7.exploration_noise, WIDEST_NOISE if td7.entropy_bonus else 0)
        history: dict[str, list[Tensor]] = defaultdict(list)
        for passes in (self._judging, self._acting, self._fixed):
            passes.refresh()
        with self.undone_unless_finite() as statistics:
            model.actor.noise_range.copy_(torch.tensor([td7.exploration_noise, most_noise]))
            for _ in range(gradient_steps):
                for name, value in self._step(replay, recorded).items():
                    history[name].append(value)
            statistics.update({k: torch.stack(v).mean().item() for k, v in history.items()})
        return statistics

    def _step(self, replay: ReplayBuffer, recorded: int) -> dict[str, Tensor]:
        td7, model = self.settings.td7, self.model
        batch = replay.sample(
            td7.batch_size, gamma=td7.gamma, n_step=td7.n_step, device=self.device
        )
        batch.observations = augment(batch.observations, self._augment)
        batch.next_observations = augment(batch.next_observations, self._augment)
        passes = (self._judging, self._acting, self._fixed)
        losses = Td7Losses(model, td7, batch, batch.indices < recorded, *passes)

        errors = losses.of_judging(replay.min_priority).cpu().numpy()
        if not math.isfinite(errors.max()):
            raise NonFiniteUpdateError(
                "the critics gave NaN or infinity: the update was thrown away"
            )
        self._descend(self.optimizers[0], self._judging)
        replay.update_priorities(batch.indices, errors)

        steps = int(model.gradient_steps.add_(1))
        if steps % td7.actor_period == 0:
            losses.of_acting()
            self._descend(self.optimizers[1], self._acting)
        if steps % td7.target_period == 0:
            model.advance_targets()
            self._fixed.refresh()
            replay.reset_max_priority()
        return losses.figures

    def _descend(self, optimizer: FlatAdam, passes: Passes) -> None:
        td7 = self.settings.td7
        optimizer.step(passes.gradient(), td7.learning_rate, decay=td7.weight_decay)
        passes.refresh()
