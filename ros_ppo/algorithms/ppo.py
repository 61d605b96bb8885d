"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ros_ppo.algorithms.objective import Objective, clipped_objective, cloning_objective
from ros_ppo.algorithms.optimizer import FlatAdam
from ros_ppo.algorithms.state import Statistics, Trainable, choose_device
from ros_ppo.buffers import Minibatch, Rollout, gae, minibatches
from ros_ppo.buffers.minibatches import in_order
from ros_ppo.models.actor_critic import ActorCritic, Evaluation
from ros_ppo.models.augment import augment
from ros_ppo.models.backprop import Backprop
from ros_ppo.models.distributions import score
from ros_ppo.models.precision import training_dtype
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Arrays, Spec

_JUDGED_BY = ("action", "action_mask", "log_prob", "proximal_log_prob", "advantage", "return")


class PPO(Trainable):
    """Feed-forward, recurrent and multi-agent PPO, with one loss: `clipped_objective`."""

    model: ActorCritic

    def __init__(self, spec: Spec, settings: Settings) -> None:
        torch.manual_seed(settings.seed)
        self.spec, self.settings = spec, settings
        self.device = choose_device(settings.device)
        self.model = ActorCritic(spec, settings.policy).to(self.device)
        self.optimizers = [FlatAdam(self.model.parameters(), eps=1e-5)]
        dtype = training_dtype(settings.ppo.precision, self.device, large=spec.has_images)
        self._backprop = Backprop(self.model, self.optimizers[0].flat, dtype)
        self._rng = np.random.default_rng(settings.seed)

    def update(
        self, rollout: Rollout, progress: float = 0.0, critic_memory: Tensor | None = None
    ) -> Statistics:
        """Learn from a rollout, `progress` of the way through the run.

        Raises `NonFiniteUpdateError`, with nothing changed, if the result is not finite.
        """
        ppo = self.settings.ppo
        rate = ppo.learning_rate * (max(1 - progress, 0.0) if ppo.schedule == "linear" else 1)
        if not rollout.valid.any():
            return {}
        with self.undone_unless_finite() as statistics:
            rollout = self.annotate(self._augmented(rollout), critic_memory)
            returns, values = (rollout.columns[key][rollout.valid] for key in ("return", "value"))
            if ppo.normalize_values:
                self.model.value_head.rescale(self._tensor(returns))
            statistics.update(self._optimize(rollout, rate), learning_rate=rate)
            unexplained = np.var(returns - values) / (np.var(returns) + 1e-8)
            statistics["explained_variance"] = float(1 - unexplained)
            # Last, so that the policy above was the one that the collectors ran.
            self._update_normalizers(rollout)
            if ppo.final_std and ppo.schedule == "linear":
                self.model.narrow_noise(ppo.final_std, min(progress, 1.0))
        return statistics

    @torch.no_grad()
    def annotate(self, rollout: Rollout, critic_memory: Tensor | None = None) -> Rollout:
        """Add the columns that the loss needs, as the present networks see the rollout."""
        batch = in_order(rollout, self.device)
        seen = self._evaluate(batch, critic_memory)
        values = self.model.value_head.denormalize(seen.value)
        rows, streams = self._tensor(rollout.final_index).T
        finals = {key: self._tensor(array) for key, array in rollout.final_observations.items()}
        next_values = values.roll(-1, 0)
        next_values[rows, streams] = self.model.value_head.denormalize(
            self.model.value(finals, seen.critic_memory[rows, streams])
        )
        columns = {"value": values, "next_value": next_values}
        if self.model.memory_size:
            columns |= self._memories_before(batch, seen, critic_memory)
        added = {key: _array(tensor) for key, tensor in columns.items()}
        taken = [_array(batch.columns[k]) for k in ("action", "action_mask") if k in batch.columns]
        scored = score(self.spec.action, _array(seen.distribution), *taken)
        added["proximal_log_prob"] = scored.log_prob

        valid, ppo = rollout.valid, self.settings.ppo
        advantages, added["return"] = gae(
            rollout.columns["reward"],
            added["value"],
            added["next_value"],
            rollout.columns["terminated"],
            # Credit stops where padding or a takeover follows.
            rollout.columns["truncated"] | ~np.roll(valid, -1, 0),
            gamma=ppo.gamma,
            lam=ppo.gae_lambda,
        )
        if ppo.normalize_advantages and valid.sum() > 1:
            advantages = (advantages - advantages[valid].mean()) / (advantages[valid].std() + 1e-8)
        return replace(rollout, columns={**rollout.columns, **added, "advantage": advantages})

    def gradient(self, batch: Minibatch) -> tuple[Tensor, Statistics]:
        """Return the loss's gradient on a minibatch of an annotated rollout, and its statistics."""
        head = self.model.value_head
        scale = head.mean.item(), head.std.item()
        objective = partial(clipped_objective, self.spec.action, self.settings.ppo, scale)
        return self._gradient(batch, objective)

    def draw(self, rollout: Rollout) -> Iterator[Minibatch]:
        """Yield one epoch of minibatches, as the settings describe them."""
        ppo = self.settings.ppo
        natural = "chunks" if self.model.memory_size else "steps"
        return minibatches(
            rollout,
            size=None if ppo.minibatches else ppo.minibatch_size,
            count=ppo.minibatches or None,
            sampling=natural if ppo.sampling == "auto" else ppo.sampling,  # type: ignore[arg-type]
            chunk_length=ppo.chunk_length,
            device=self.device,
            rng=self._rng,
        )

    @torch.no_grad()
    def critic_memory_after(self, rollout: Rollout, memory: Tensor) -> Tensor:
        """Return the critic's `[stream, size]` memory for the segment that follows this one."""
        last = self._evaluate(in_order(rollout, self.device), memory).critic_memory[-1]
        return last.masked_fill(self._tensor(rollout.ends[-1])[:, None], 0.0)

    def clone_behavior(self, rollout: Rollout, gradient_steps: int) -> Statistics:
        """Fit the actor to recorded actions. Exploration noise stays as it is."""
        self._update_normalizers(rollout)
        ppo, optimizer = self.settings.ppo, self.optimizers[0]
        objective, taken = partial(cloning_objective, self.spec.action), 0
        with self.undone_unless_finite() as statistics:
            statistics.update(cloning_loss=0.0)
            while taken < gradient_steps:
                for batch in self.draw(self._augmented(rollout)):
                    gradient, latest = self._gradient(batch, objective)
                    optimizer.step(gradient, ppo.learning_rate, ppo.max_grad_norm)
                    statistics.update(latest)
                    taken += 1
        optimizer.reset()  # Its moments know nothing of the critic.
        return statistics

    def _optimize(self, rollout: Rollout, rate: float) -> Statistics:
        ppo = self.settings.ppo
        history = []
        for batch in (batch for _ in range(ppo.epochs) for batch in self.draw(rollout)):
            gradient, statistics = self.gradient(batch)
            history.append(list(statistics.values()))
            if ppo.target_kl and len(history) > 1 and statistics["kl"] > 1.5 * ppo.target_kl:
                break
            self.optimizers[0].step(gradient, rate, ppo.max_grad_norm)
        means = np.mean(history, 0).tolist()
        return dict(zip(statistics, means, strict=True), minibatches=len(history))

    def _gradient(
        self, batch: Minibatch, objective: Callable[[Array, Array, Arrays], Objective]
    ) -> tuple[Tensor, Statistics]:
        """Only valid steps reach the objective."""
        valid = _array(batch.valid).ravel()
        rows = slice(None) if valid.all() else valid
        steps = {
            key: _array(column).reshape(-1, *column.shape[2:])[rows]
            for key, column in batch.columns.items()
            if key in _JUDGED_BY
        }
        memories = [self._first_memory(batch, key) for key in ("actor_memory", "critic_memory")]
        # Inference mode is quicker, but a memory's gradient comes from autograd.
        with torch.no_grad() if self.model.memory_size else torch.inference_mode():
            *outputs, backward = self._backprop.forward(batch.observations, batch.starts, *memories)
            distribution, value = (_array(each)[rows] for each in outputs)
            statistics, *derivatives = objective(distribution, value, steps)
            padded = [np.zeros(each.shape, np.float32) for each in outputs]
            padded[0][rows], padded[1][rows] = derivatives
            return backward(*map(self._tensor, padded)), statistics

    def _evaluate(self, batch: Minibatch, critic_memory: Tensor | None = None) -> Evaluation:
        if critic_memory is None:
            critic_memory = self._first_memory(batch, "critic_memory")
        actor_memory = self._first_memory(batch, "actor_memory")
        features = self._backprop.features(batch.observations)
        return self.model(features, batch.starts, actor_memory, critic_memory)

    def _first_memory(self, batch: Minibatch, key: str) -> Tensor:
        if key in batch.columns:
            return batch.columns[key][0]
        return torch.zeros(batch.valid.shape[1], self.model.memory_size, device=self.device)

    def _memories_before(
        self, batch: Minibatch, seen: Evaluation, critic_memory: Tensor | None
    ) -> dict[str, Tensor]:
        memories = {}
        for key, first in (("actor_memory", None), ("critic_memory", critic_memory)):
            before = getattr(seen, key).roll(1, 0)
            before[0] = self._first_memory(batch, key) if first is None else first
            memories[key] = before.masked_fill(batch.starts[..., None], 0.0)
        return memories

    def _augmented(self, rollout: Rollout) -> Rollout:
        """Augment once, before annotating: the lag weight then corrects for it too."""
        if not any(amount for _, amount in self.settings.augment):
            return rollout
        flat = {key: self._tensor(a).flatten(0, 1) for key, a in rollout.observations.items()}
        observations: Arrays = {
            key: _array(tensor.unflatten(0, rollout.valid.shape))
            for key, tensor in augment(flat, self.settings.augment).items()
        }
        return replace(rollout, observations=observations)

    def _update_normalizers(self, rollout: Rollout) -> None:
        vectors = {k: self._tensor(a) for k, a in rollout.observations.items() if a.ndim == 3}
        self.model.encoders.update_statistics(vectors, self._tensor(rollout.active))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _array(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()
