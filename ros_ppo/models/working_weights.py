"""A network's weights as the written-out backward passes use them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.chain import Chain, Weight
from ros_ppo.models.encoders import Encoders, ImageEncoder

Features = dict[str, Tensor]


class Copy:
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


class WorkingWeights:
    """`flat` is the vector that the model's weights are views of, and `reduced` has it in `dtype`.

    A layer is run from one copy or the other, never from both.
    """

    def __init__(self, model: nn.Module, flat: Tensor, dtype: torch.dtype) -> None:
        self.exact = Copy(model, flat)
        self.reduced = self.exact if dtype == flat.dtype else Copy(model, flat.to(dtype))
        self._total = torch.empty_like(flat)

    def refresh(self) -> None:
        """Follow a change to the model's weights."""
        self.reduced.flat.copy_(self.exact.flat)

    def gradient(self) -> Tensor:
        """Return what the backward passes wrote, in the order of `flat`, until the next call."""
        if self.reduced is self.exact:
            return self.exact.gradient
        return self._total.copy_(self.reduced.gradient).add_(self.exact.gradient)

    def encode(
        self, encoders: Encoders, observations: Mapping[str, Tensor], vectors: torch.dtype
    ) -> tuple[Features, Callable[[Callable[[str], Tensor]], None]]:
        """Return the features, and a backward pass that asks for the derivative by each image's."""
        features, images = {}, {}
        for key, observed in observations.items():
            if isinstance(part := encoders.part(key), ImageEncoder):
                features[key], images[key] = self._encode_image(part, observed)
            else:
                features[key] = part.forward(observed).to(vectors)

        def backward(derivative: Callable[[str], Tensor]) -> None:
            for key, image_backward in images.items():
                image_backward(derivative(key))

        return features, backward

    def _encode_image(
        self, encoder: ImageEncoder, images: Tensor
    ) -> tuple[Tensor, Callable[[Tensor], None]]:
        dtype = self.reduced.flat.dtype
        pixels = encoder.patches(images, dtype)
        weight, bias = (each.to(dtype) for each in encoder.weights_for_raw_pixels())
        chain = Chain(nn.functional.linear(pixels, weight, bias))
        for layer in encoder.layers[1:]:
            chain.activation(nn.ReLU).linear(*self.reduced.layers[layer])
        chain.layer_norm(*self.exact.layers[encoder.norm], encoder.norm.eps).activation(nn.ReLU)

        def backward(d_features: Tensor) -> None:
            d_maps = chain.backward(d_features)
            weight, bias = (each.gradient for each in self.exact.layers[encoder.layers[0]])
            bias.copy_(d_maps.sum(0))
            weight.copy_(d_maps.t().mm(pixels)).mul_(encoder.scale).sub_(bias[:, None])

        return chain.output, backward
