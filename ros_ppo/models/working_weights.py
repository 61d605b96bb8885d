"""A network's weights as the written-out backward passes use them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from ros_ppo.models.chain import Chain, Weight
from ros_ppo.models.encoders import Encoders, ImageEncoder, for_raw_pixels

Features = dict[str, Tensor]
Layer = tuple[Weight, Weight]
_IMAGES_AT_ONCE = 128


class WorkingWeights:
    """`flat` is the vector that the model's weights are views of.

    CNNs, and other layers at least `wide` on both sides, are run from copies in `dtype`.
    """

    def __init__(
        self, model: nn.Module, flat: Tensor, dtype: torch.dtype, wide: float = math.inf
    ) -> None:
        self._dtype, self._gradient = dtype, torch.zeros_like(flat)
        sizes = [each.numel() for each in model.parameters()]
        parts = zip(model.parameters(), flat.split(sizes), self._gradient.split(sizes), strict=True)
        self.exact: dict[Tensor, Weight] = {
            each: Weight(value.view_as(each), gradient.view_as(each))
            for each, value, gradient in parts
        }
        self.layers: dict[nn.Module, Layer] = {
            layer: (self.exact[layer.weight], self.exact[layer.bias])
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.LayerNorm)
        }
        self._copies: list[tuple[Weight, Weight]] = []
        self._pixel_layers: list[tuple[float, Layer, Layer]] = []
        cnns = [each for each in model.modules() if isinstance(each, ImageEncoder)]
        scales: dict[nn.Module, float] = {each.layers[0]: each.scale for each in cnns}
        for layer, exact in self.layers.items():
            in_cnn = any(layer in each.layers for each in cnns)
            is_wide = isinstance(layer, nn.Linear) and min(layer.weight.shape) >= wide
            if layer in scales:
                self.layers[layer] = _copy(exact, dtype)
                self._pixel_layers.append((scales[layer], exact, self.layers[layer]))
            elif dtype != flat.dtype and (in_cnn or is_wide):
                self.layers[layer] = _copy(exact, dtype)
                self._copies += zip(exact, self.layers[layer], strict=True)
        self.refresh()

    def refresh(self) -> None:
        """Follow a change to the model's weights."""
        for exact, copy in self._copies:
            copy.value.copy_(exact.value)
        for scale, (weight, bias), copies in self._pixel_layers:
            values = for_raw_pixels(weight.value, bias.value, scale)
            for copy, value in zip(copies, values, strict=True):
                copy.value.copy_(value)

    def gradient(self) -> Tensor:
        """Return what the backward passes wrote, in the order of `flat`, until the next call."""
        for exact, copy in self._copies:
            exact.gradient.copy_(copy.gradient)
        for scale, (weight, bias), (raw_weight, raw_bias) in self._pixel_layers:
            by_bias = bias.gradient.copy_(raw_bias.gradient)
            weight.gradient.copy_(raw_weight.gradient).mul_(scale).sub_(by_bias[:, None])
        return self._gradient

    def encode(
        self, encoders: Encoders, observations: Mapping[str, Tensor]
    ) -> tuple[Features, Callable[[Callable[[str], Tensor]], None]]:
        """Return the features, and a backward pass that asks for the derivative by each image's."""
        features, images = {}, {}
        for key, observed in observations.items():
            if isinstance(part := encoders.part(key), ImageEncoder):
                images[key] = self._encode_image(part, observed)
                features[key] = images[key].output
            else:
                features[key] = part.forward(observed)

        def backward(derivative: Callable[[str], Tensor]) -> None:
            for key, chain in images.items():
                chain.backward(derivative(key))

        return features, backward

    def features(self, encoders: Encoders, observations: Mapping[str, Tensor]) -> Features:
        """Encode any number of rows. All at once, as floats, would take four times their memory."""
        self.refresh()
        features = {}
        for key, observed in observations.items():
            is_image = isinstance(encoders.part(key), ImageEncoder)
            parts = observed.split(_IMAGES_AT_ONCE) if is_image else [observed]
            features[key] = torch.cat([self.encode(encoders, {key: p})[0][key] for p in parts])
        return features

    def _encode_image(self, encoder: ImageEncoder, images: Tensor) -> Chain:
        *convolutions, projection = (self.layers[each] for each in encoder.layers)
        # bfloat16 holds a pixel's byte exactly.
        chain = Chain(encoder.patches(images).to(self._dtype), varying=0)
        for convolution in convolutions:
            chain.linear(*convolution, relu=True)
        chain.linear(*projection).cast(torch.float32)
        norm = encoder.norm
        return chain.layer_norm(*self.layers[norm], norm.eps).activation(nn.ReLU)


def _copy(layer: Layer, dtype: torch.dtype) -> Layer:
    weight, bias = (Weight(*(each.to(dtype, copy=True) for each in part)) for part in layer)
    return weight, bias
