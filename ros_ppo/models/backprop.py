"""`ActorCritic.forward` with its backward pass written out.

Its layers are so small that autograd's bookkeeping would cost as much as their products.
`test/algorithms/test_gradient.py` holds the two to the same result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.actor_critic import MAX_LOG_STD, ActorCritic, Tower
from ros_ppo.models.chain import Chain, Weight
from ros_ppo.models.encoders import ImageEncoder, joined


class _Weights:
    """All of a network's weights in one precision, as one vector, and their gradient as another."""

    def __init__(self, model: nn.Module, flat: Tensor) -> None:
        self.flat, self.gradient = flat, torch.zeros_like(flat)
        sizes = [each.numel() for each in model.parameters()]
        parts = zip(model.parameters(), flat.split(sizes), self.gradient.split(sizes), strict=True)
        self.of: dict[Tensor, Weight] = {
            each: Weight(value.view_as(each), gradient.view_as(each))
            for each, value, gradient in parts
        }
        self.layers: dict[nn.Module, tuple[Weight, Weight]] = {
            layer: (self.of[layer.weight], self.of[layer.bias])
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.LayerNorm)
        }


class Backprop:
    """`flat` is the vector that the model's weights are views of. `dtype` is its hidden layers'."""

    def __init__(self, model: ActorCritic, flat: Tensor, dtype: torch.dtype) -> None:
        self._model = model
        self._exact = _Weights(model, flat)
        self._hidden = self._exact if dtype == flat.dtype else _Weights(model, flat.to(dtype))
        self._total = torch.empty_like(flat)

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
        model, features, images = self._model, {}, {}
        self._hidden.flat.copy_(self._exact.flat)
        dtype = (self._hidden if model.actor.layers else self._exact).flat.dtype
        for key, observed in observations.items():
            if isinstance(part := model.encoders.part(key), ImageEncoder):
                features[key], images[key] = self._encode(part, observed.flatten(0, 1))
            else:
                features[key] = part.forward(observed.flatten(0, 1)).to(dtype)
        acting = self._tower(model.actor, features, starts, actor_memory)
        judging = self._tower(model.critic, features, starts, critic_memory)
        acting.linear(*self._exact.layers[model.action_head])
        judging.linear(*self._exact.layers[model.value_head.layer])

        def backward(d_distribution: Tensor, d_value: Tensor) -> Tensor:
            if not model.spec.action.discrete:
                d_distribution, d_log_std = d_distribution.chunk(2, -1)
                log_std = self._exact.of[model.log_std]
                torch.mul(d_log_std.sum(0), log_std.value <= MAX_LOG_STD, out=log_std.gradient)
            by_actor = _parts(acting.backward(d_distribution), model.actor, features)
            by_critic = _parts(judging.backward(d_value[:, None]), model.critic, features)
            for key, image_backward in images.items():
                image_backward(by_critic[key] + by_actor.get(key, 0))
            if self._hidden is self._exact:
                return self._exact.gradient
            return self._total.copy_(self._hidden.gradient).add_(self._exact.gradient)

        return model.distribution(acting.output), judging.output[:, 0], backward

    def _encode(
        self, encoder: ImageEncoder, images: Tensor
    ) -> tuple[Tensor, Callable[[Tensor], None]]:
        dtype = self._hidden.flat.dtype
        pixels = encoder.patches(images, dtype)
        weight, bias = (each.to(dtype) for each in encoder.weights_for_raw_pixels())
        chain = Chain(nn.functional.linear(pixels, weight, bias))
        for layer in encoder.layers[1:]:
            chain.activation(nn.ReLU).linear(*self._hidden.layers[layer])
        chain.layer_norm(*self._exact.layers[encoder.norm], encoder.norm.eps).activation(nn.ReLU)

        def backward(d_features: Tensor) -> None:
            d_maps = chain.backward(d_features.to(dtype))
            weight, bias = (each.gradient for each in self._exact.layers[encoder.layers[0]])
            bias.copy_(d_maps.sum(0))
            weight.copy_(d_maps.t().mm(pixels)).mul_(encoder.scale).sub_(bias[:, None])

        return chain.output, backward

    def _tower(
        self, tower: Tower, features: Mapping[str, Tensor], starts: Tensor, state: Tensor
    ) -> Chain:
        chain = Chain(joined(features, tower.keys))
        for layer in tower.layers:
            if isinstance(layer, nn.Linear):
                chain.linear(*self._hidden.layers[layer])
            else:
                chain.activation(type(layer))

        def remember(rows: Tensor) -> Tensor:
            return tower.memory(rows.unflatten(0, starts.shape), state, starts)[0].flatten(0, 1)

        if tower.memory.state_size:
            weights = {each: self._exact.of[each] for each in tower.memory.parameters()}
            chain.cast(torch.float32).autograd(remember, weights)
        return chain


def _parts(whole: Tensor, tower: Tower, features: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Undo the joining of a tower's input."""
    sizes = [features[key].shape[1] for key in tower.keys]
    return dict(zip(tower.keys, whole.split_with_sizes(sizes, 1), strict=True))
