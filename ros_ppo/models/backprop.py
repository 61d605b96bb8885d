"""`ActorCritic.forward` with its backward pass written out.

Its layers are so small that autograd's bookkeeping would cost as much as their products.
`test/algorithms/test_gradient.py` holds the two to the same result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.actor_critic import MAX_LOG_STD, ActorCritic, Tower
from ros_ppo.models.chain import Chain
from ros_ppo.models.encoders import joined, parted
from ros_ppo.models.working_weights import WorkingWeights


class Backprop:
    """`flat` is the vector that the model's weights are views of. `dtype` is its CNNs'."""

    def __init__(self, model: ActorCritic, flat: Tensor, dtype: torch.dtype) -> None:
        self._model = model
        self._weights = WorkingWeights(model, flat, dtype)

    def features(self, observations: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Encode `[time, batch, ...]` with the very roundings of `forward`, under `no_grad`."""
        return self._weights.features(self._model.encoders, _rows(observations))

    def forward(
        self,
        observations: Mapping[str, Tensor],
        starts: Tensor,
        actor_memory: Tensor,
        critic_memory: Tensor,
    ) -> tuple[Tensor, Tensor, Callable[[Tensor, Tensor], Tensor]]:
        """Run `[time, batch, ...]`, under `torch.no_grad`.

        Return the distribution and the value, `[time * batch, ...]`, and a function from the
        derivatives by those two to the gradient of `flat`, which holds until the next call.
        """
        model, weights = self._model, self._weights
        weights.refresh()
        features, encoders_backward = weights.encode(model.encoders, _rows(observations))
        inputs = joined(features, model.critic.keys)
        alike = model.actor.keys == model.critic.keys
        actor_inputs = inputs if alike else joined(features, model.actor.keys)
        acting = self._tower(model.actor, actor_inputs, starts, actor_memory)
        judging = self._tower(model.critic, inputs, starts, critic_memory)
        acting.linear(*weights.layers[model.action_head])
        judging.linear(*weights.layers[model.value_head.layer])

        def backward(d_distribution: Tensor, d_value: Tensor) -> Tensor:
            if not model.spec.action.discrete:
                d_distribution, d_log_std = d_distribution.chunk(2, -1)
                log_std = weights.exact[model.log_std]
                torch.mul(d_log_std.sum(0), log_std.value <= MAX_LOG_STD, out=log_std.gradient)
            by_actor = parted(acting.backward(d_distribution), features, model.actor.keys)
            by_critic = parted(judging.backward(d_value[:, None]), features, model.critic.keys)
            encoders_backward(lambda key: by_critic[key] + by_actor.get(key, 0))
            return weights.gradient()

        return model.distribution(acting.output), judging.output[:, 0], backward

    def _tower(self, tower: Tower, inputs: Tensor, starts: Tensor, state: Tensor) -> Chain:
        chain = Chain(inputs)
        for layer in tower.layers:
            if isinstance(layer, nn.Linear):
                chain.linear(*self._weights.layers[layer])
            else:
                chain.activation(type(layer))

        def remember(rows: Tensor) -> Tensor:
            return tower.memory(rows.unflatten(0, starts.shape), state, starts)[0].flatten(0, 1)

        if tower.memory.state_size:
            weights = {each: self._weights.exact[each] for each in tower.memory.parameters()}
            chain.autograd(remember, weights)
        return chain


def _rows(observations: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key: observed.flatten(0, 1) for key, observed in observations.items()}
