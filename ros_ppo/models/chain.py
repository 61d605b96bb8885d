"""Layers that work out their own gradients, without autograd's bookkeeping."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ros_ppo.models.precision import fused_linear

_aten = torch.ops.aten
# Each works in place, and its derivative needs only its output.
_ACTIVATIONS: dict[type[nn.Module], tuple[Any, Any]] = {
    nn.ReLU: (torch.relu_, lambda d, output: _aten.threshold_backward.default(d, output, 0)),
    nn.Tanh: (torch.tanh_, _aten.tanh_backward.default),
    nn.ELU: (nn.functional.elu_, lambda d, output: _aten.elu_backward(d, 1, 1, 1, True, output)),
}


class Weight(NamedTuple):
    """A layer's weight or bias, and where its gradient is written."""

    value: Tensor
    gradient: Tensor


class Chain:
    """Takes `[row, feature]` through one layer after another, and then a derivative back.

    Two things save products: not `learning` leaves the weights' gradients alone, and with `varying`
    only that many of the first linear layer's inputs get a derivative.
    """

    def __init__(self, inputs: Tensor, *, learning: bool = True, varying: int | None = None):
        self.output = inputs
        self._learning, self._varying = learning, varying
        self._backward: list[Callable[[Tensor], Tensor]] = []

    def backward(self, d_output: Tensor) -> Tensor:
        """Write the weights' gradients, and return the derivative by the input."""
        d_output = d_output.to(self.output.dtype)
        for step in reversed(self._backward):
            d_output = step(d_output)
        return d_output

    def linear(self, weight: Weight, bias: Weight, *, relu: bool = False) -> Chain:
        """Work in the weights' precision, on rows regrouped to their width.

        With `relu` the derivative is changed in place, so another layer must follow.
        """
        inputs = self.cast(weight.value.dtype)._regroup(weight.value.shape[1]).output
        learning, varying, self._varying = self._learning, self._varying, None
        output = fused_linear(inputs, weight.value, bias.value, relu=relu)

        def backward(d: Tensor) -> Tensor:
            if relu:
                _aten.threshold_backward.grad_input(d, output, 0, grad_input=d)
            if learning:
                torch.mm(d.t(), inputs, out=weight.gradient)
                torch.sum(d, 0, out=bias.gradient)
            if varying == 0:
                return d[:, :0]
            return d.mm(weight.value if varying is None else weight.value[:, :varying])

        return self._add(output, backward)

    def activation(self, kind: type[nn.Module]) -> Chain:
        function, derivative = _ACTIVATIONS[kind]
        output = function(self.output)
        return self._add(output, lambda d: derivative(d, output))

    def unit_scale(self) -> Chain:
        """Divide each row by its mean size."""
        size = mean_size(self.output)
        output = self.output / size

        def backward(d: Tensor) -> Tensor:
            along = (d * output).mean(-1, keepdim=True)
            return d.addcmul(output.sign(), along, value=-1).div_(size)

        return self._add(output, backward)

    def layer_norm(self, weight: Weight, bias: Weight, eps: float) -> Chain:
        inputs, shape, affine = self.output, weight.value.shape, (weight.value, bias.value)
        output, *moments = torch.native_layer_norm(inputs, shape, *affine, eps)

        def backward(d: Tensor) -> Tensor:
            found = _aten.native_layer_norm_backward.default(
                d, inputs, shape, *moments, *affine, [True] * 3
            )
            return _store(found, (weight, bias))

        return self._add(output, backward)

    def autograd(
        self, function: Callable[[Tensor], Tensor], weights: Mapping[nn.Parameter, Weight]
    ) -> Chain:
        """Apply any function that uses the parameters that are the keys of `weights`."""
        inputs = self.output.detach().requires_grad_()
        with torch.enable_grad():
            output = function(inputs)

        def backward(d: Tensor) -> Tensor:
            return _store(torch.autograd.grad(output, [inputs, *weights], d), [*weights.values()])

        return self._add(output.detach(), backward)

    def cast(self, dtype: torch.dtype) -> Chain:
        before = self.output.dtype
        return self if before == dtype else self._add(self.output.to(dtype), lambda d: d.to(before))

    def _regroup(self, width: int) -> Chain:
        before = self.output.shape[1]
        if before == width:
            return self
        return self._add(self.output.view(-1, width), lambda d: d.view(-1, before))

    def _add(self, output: Tensor, backward: Callable[[Tensor], Tensor]) -> Chain:
        self.output = output
        self._backward.append(backward)
        return self


def mean_size(features: Tensor) -> Tensor:
    return features.abs().mean(-1, keepdim=True).clamp(min=1e-8)


def _store(derivatives: Sequence[Tensor], weights: Sequence[Weight]) -> Tensor:
    """Return the first derivative, which is the input's. The others are the weights'."""
    for weight, gradient in zip(weights, derivatives[1:], strict=True):
        weight.gradient.copy_(gradient)
    return derivatives[0]
