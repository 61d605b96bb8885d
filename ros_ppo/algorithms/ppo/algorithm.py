"""PPO's update: annotate a rollout, then descend the clipped loss on its minibatches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ros_ppo.algorithms.base import Algorithm, Statistics, means
from ros_ppo.algorithms.ppo.experience import CriticMemory, Experience
from ros_ppo.algorithms.ppo.loss import clipped_loss, cloning_loss
from ros_ppo.algorithms.ppo.networks import ActorCritic, Evaluation
from ros_ppo.buffers import Minibatch, Rollout, gae, minibatches
from ros_ppo.buffers.minibatches import in_order
from ros_ppo.models.augment import augment
from ros_ppo.models.distributions import score
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Spec
from ros_ppo.wire.messages import Sourced

_NOT_IN_THE_LOSS = ("reward_terms", "version", "next_value", "next_critic_memory")


class PPO(Algorithm):
    """Feed-forward, recurrent and multi-agent PPO, with one loss: `clipped_loss`."""

    model: ActorCritic

    def __init__(self, spec: Spec, settings: Settings) -> None:
        super().__init__(spec, settings)
        self.model = self.explorer = ActorCritic(spec, settings).to(self.device)
        self.takes_hints = self.model.hint_head is not None
        self._trained = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizers = [torch.optim.Adam(self.model.parameters(), eps=1e-5, fused=True)]
        self._experience = Experience(
            self.model.encoders.stored_spec, self.model.memory_size, self.model.state_size
        )
        self._rng = np.random.default_rng(settings.seed)

    def start(
        self, demonstrations: list[Sourced], earlier: Iterable[Sourced] = (), *, resumed: bool
    ) -> None:
        if demonstrations and not resumed:
            rollouts = [self.through_trunks(segment.rollout) for _, segment in demonstrations]
            recorded = Experience(self.model.encoders.stored_spec).concatenate(rollouts)
            self.clone_behavior(recorded, self.settings.demonstrations.gradient_steps)

    def load_state(self, state: Mapping[str, Tensor], *, weights_only: bool = False) -> None:
        """If the saved run had a different number of hints, the hint head is not loaded."""
        head = self.model.hint_head
        if len(state.get("model/hint_head.bias", ())) != (head.out_features if head else 0):
            own = head.state_dict(prefix="model/hint_head.") if head else {}
            first = len(list(self.model.parameters())) - len(own)  # Its weights are the last two.
            stale = "model/hint_head.", f"optimizer/0/{first}/", f"optimizer/0/{first + 1}/"
            state = {k: v for k, v in state.items() if not k.startswith(stale)} | own
        super().load_state(state, weights_only=weights_only)

    def learn(self, segments: list[Sourced], step: int) -> Statistics:
        rollout, critic_memory = self._experience.gather(
            [
                (source, each.model_copy(update={"rollout": self.through_trunks(each.rollout)}))
                for source, each in segments
            ]
        )
        rollout = self.annotate(self._augmented(rollout), critic_memory)
        statistics = self._improve(rollout, step / self.settings.total_steps)
        self._experience.keep(rollout, self.settings.ppo.reused_rollouts)
        return statistics

    def update(self, rollout: Rollout, progress: float = 0.0) -> Statistics:
        """Learn from a rollout. `progress` is the finished share of the run, from 0 to 1.

        Raises `NonFiniteUpdateError`, with nothing changed, if the result is not finite.
        """
        return self._improve(self.annotate(self._augmented(self.through_trunks(rollout))), progress)

    @torch.no_grad()
    def annotate(self, rollout: Rollout, critic_memory: CriticMemory | None = None) -> Rollout:
        """Add the columns that the loss needs, computed with the current networks."""
        rollout = self._with_last_action(rollout)
        model, batch = self.model, in_order(rollout, self.device)
        hidden, memories = self._hidden(batch), self._first_memories(batch)
        if critic_memory and model.memory_size:
            memories[1] = self._tensor(critic_memory.first)
            for earlier, later in critic_memory.links:
                _, after = model.critic.memory(
                    hidden[1][:, earlier], memories[1, earlier], batch.starts[:, earlier]
                )
                memories[1, later] = after[rollout.lengths[earlier] - 1, np.arange(len(earlier))]
        seen = model(hidden, memories, batch.starts)

        rows, streams = self._tensor(rollout.final_index).T
        finals = {key: self._tensor(array) for key, array in rollout.final_observations.items()}
        last_action = batch.columns["action"][rows, streams] if model.remembered_actions else None
        final_values = model.value(
            self._features(finals), seen.memories[1, rows, streams], last_action
        )
        next_values = seen.value.roll(-1, 0).index_put_((rows, streams), final_values)
        taken = batch.columns["action"], batch.columns.get("action_mask")
        columns = {
            "value": model.value_head.denormalize(seen.value),
            "next_value": model.value_head.denormalize(next_values),
            "proximal_log_prob": score(self.spec.action, seen.distribution, *taken).log_prob,
        }
        if model.memory_size:
            before = torch.cat([memories[:, None], seen.memories[:, :-1]], 1)
            before.masked_fill_(batch.starts[..., None], 0.0)
            columns["actor_memory"], columns["critic_memory"] = before
            columns["next_critic_memory"] = seen.memories[1]
        added = {key: tensor.cpu().numpy() for key, tensor in columns.items()}

        valid, ppo = rollout.valid, self.settings.ppo
        advantages, added["return"] = gae(
            rollout.columns["reward"],
            added["value"],
            added["next_value"],
            rollout.columns["terminated"],
            # Treat the step before padding or a takeover as truncated.
            rollout.columns["truncated"] | ~np.roll(valid, -1, 0),
            gamma=ppo.gamma,
            lam=ppo.gae_lambda,
        )
        if ppo.normalize_advantages and valid.sum() > 1:
            advantages = (advantages - advantages[valid].mean()) / (advantages[valid].std() + 1e-8)
        return replace(rollout, columns={**rollout.columns, **added, "advantage": advantages})

    def draw(self, rollout: Rollout) -> Iterator[Minibatch]:
        """Yield one epoch of minibatches, as the settings describe them."""
        ppo = self.settings.ppo
        default = "chunks" if self.model.memory_size else "steps"
        needed = {key: a for key, a in rollout.columns.items() if key not in _NOT_IN_THE_LOSS}
        return minibatches(
            replace(rollout, columns=needed),
            size=None if ppo.minibatches else ppo.minibatch_size,
            count=ppo.minibatches or None,
            sampling=default if ppo.sampling == "auto" else ppo.sampling,  # type: ignore[arg-type]
            chunk_length=ppo.chunk_length,
            device=self.device,
            rng=self._rng,
        )

    def evaluate(self, batch: Minibatch) -> Evaluation:
        hidden = self._hidden(batch)
        return self.model(hidden, self._first_memories(batch), batch.starts)

    def loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss on a minibatch of an annotated rollout, and metrics to log."""
        target = self.model.value_head.normalize(batch.columns["return"])
        return clipped_loss(
            self.spec.action, self.settings.ppo, self.evaluate(batch), batch, target
        )

    def clone_behavior(self, rollout: Rollout, gradient_steps: int) -> Statistics:
        """Fit the actor to recorded actions."""
        self.model.encoders.update_statistics(rollout.observations, rollout.active)
        rollout = self._with_last_action(rollout)
        losses: list[dict[str, Tensor]] = []
        with self.undone_unless_finite() as statistics:
            while len(losses) < gradient_steps and rollout.valid.any():
                for batch in self.draw(self._augmented(rollout)):
                    loss = cloning_loss(self.spec.action, self.evaluate(batch).distribution, batch)
                    self._gradient_step(loss, self.settings.ppo.learning_rate)
                    losses.append({"cloning_loss": loss.detach()})
            statistics |= means(losses[-1:])
        self.optimizers[0].state.clear()  # Cloning gave Adam no gradients for the critic.
        return statistics

    def _improve(self, rollout: Rollout, progress: float) -> Statistics:
        ppo, valid = self.settings.ppo, rollout.valid
        rate = ppo.learning_rate * (max(1 - progress, 0.0) if ppo.schedule == "linear" else 1)
        if not valid.any():
            return {}
        with self.undone_unless_finite() as statistics:
            returns, values = (rollout.columns[key][valid] for key in ("return", "value"))
            if ppo.normalize_values:
                self.model.value_head.rescale(self._tensor(returns))
            history = []
            for batch in (batch for _ in range(ppo.epochs) for batch in self.draw(rollout)):
                loss, figures = self.loss(batch)
                history.append(figures)
                if ppo.target_kl and len(history) > 1 and figures["kl"] > 1.5 * ppo.target_kl:
                    break
                self._gradient_step(loss, rate)
            statistics.update(means(history), minibatches=len(history), learning_rate=rate)
            unexplained = np.var(returns - values) / (np.var(returns) + 1e-8)
            statistics["explained_variance"] = float(1 - unexplained)
            # Do this last, so that the update uses the normalisers that the collectors used.
            self.model.encoders.update_statistics(rollout.observations, rollout.active)
            if ppo.final_std and ppo.schedule == "linear":
                self.model.narrow_noise(ppo.final_std, min(progress, 1.0))
        return statistics

    def _gradient_step(self, loss: Tensor, rate: float) -> None:
        (optimizer,) = self.optimizers
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._trained, self.settings.ppo.max_grad_norm, foreach=True)
        optimizer.step()

    def _features(self, observations: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return self.model.encoders(observations, self.settings.ppo.precision)

    def _hidden(self, batch: Minibatch) -> list[Tensor]:
        """Return the `hidden` inputs of the model, each `[time, batch, ...]`."""
        model = self.model
        observations = {key: each.flatten(0, 1) for key, each in batch.observations.items()}
        features = self._features(observations)
        last = batch.columns["last_action"].flatten(0, 1) if model.remembered_actions else None
        hidden = model.actor(features, last), model.critic(features, last)
        return [
            each.unflatten(0, batch.valid.shape) for each in (*hidden, *model.choices(observations))
        ]

    def _first_memories(self, batch: Minibatch) -> Tensor:
        size = self.model.state_size
        blank = torch.zeros(1, batch.valid.shape[1], size, device=self.device)
        keys = "actor_memory", "critic_memory"
        return torch.cat([batch.columns.get(key, blank)[:1, :, :size] for key in keys])

    def _with_last_action(self, rollout: Rollout) -> Rollout:
        """Add the `last_action` column. A recording has no memory, so its actions are shifted."""
        actions, columns = self.model.remembered_actions, rollout.columns
        if not actions or "last_action" in columns:
            return rollout
        if "actor_memory" in columns:
            last = columns["actor_memory"][..., -actions:].copy()
        else:
            last = np.roll(columns["action"], 1, 0)
            last[0], last[rollout.starts] = 0, 0
        return replace(rollout, columns={**columns, "last_action": last})

    def _augmented(self, rollout: Rollout) -> Rollout:
        """Augment once, before annotating, so that the importance weight corrects for it too."""
        if not any(amount for _, amount in self.settings.augment):
            return rollout
        flat = {key: self._tensor(a).flatten(0, 1) for key, a in rollout.observations.items()}
        observations = {
            key: tensor.unflatten(0, rollout.valid.shape).cpu().numpy()
            for key, tensor in augment(flat, self.settings.augment).items()
        }
        return replace(rollout, observations=observations)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)
