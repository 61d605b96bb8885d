"""Splits an encoder into a frozen trunk, which runs once for each frame, and a trained head."""

from __future__ import annotations

import logging
import math
import operator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn

from ros_ppo.plugins import cause

_log = logging.getLogger(__name__)


@dataclass
class Split:
    """A module as two graphs: the frozen trunk (`before`) and the trained head (`after`).

    The tensors that pass between them are stored as one `[batch, size]`. `forms` describes each
    passed value: whether it is a tensor, then its shape for batch sizes 1 and 2. For a value that
    is not a tensor, such as `x.size(0)`, it has the value in place of the shape.
    """

    before: fx.Graph
    after: fx.Graph
    forms: list[tuple[bool, Any, Any]]

    @classmethod
    def find(cls, module: nn.Module, sample: Tensor, label: str) -> Split | None:
        """Return None if the module does not begin with frozen weights."""
        if all(weight.requires_grad for weight in module.parameters()):
            return None
        try:
            return cls._cut(module, sample)
        except Exception as error:  # Tracing runs the user's code on proxy tensors.
            _log.warning(
                "%s: its frozen part runs in every epoch, since torch.fx cannot follow its "
                "forward (%s). Move that code into the frozen submodule",
                label,
                cause(error),
            )
            return None

    @property
    def size(self) -> int:
        return sum(self._sizes)

    @property
    def _sizes(self) -> list[int]:
        return [math.prod(one) for is_tensor, one, _ in self.forms if is_tensor]

    def trunk(self, module: nn.Module, batch: Tensor) -> Tensor:
        parts = _run(self.before, module, batch)
        return torch.cat(
            [part.reshape(len(batch), -1) for part in parts if torch.is_tensor(part)], 1
        )

    def head(self, module: nn.Module, stored: Tensor) -> Tensor:
        parts, inputs = iter(stored.split(self._sizes, 1)), []
        for is_tensor, one, two in self.forms:
            form = _for_batch(len(stored), one, two)
            # A copy, since a layer may work in place.
            inputs.append(next(parts).reshape(form).clone() if is_tensor else form)
        return _run(self.after, module, *inputs)

    @classmethod
    @torch.no_grad()
    def _cut(cls, module: nn.Module, sample: Tensor) -> Split | None:
        whole = nn.Sequential(module)  # So that a module that is all frozen is one call.
        nodes = list(_Tracer().trace(whole).nodes)
        from_input, trained, frozen = {nodes[0]}, {nodes[-1]}, set[fx.Node]()
        for node in nodes:
            learns = [weight.requires_grad for weight in _weights(whole, node)]
            if any(learns) or trained.intersection(node.all_input_nodes):
                trained.add(node)
            elif learns or frozen.intersection(node.all_input_nodes):
                frozen.add(node)
            if from_input.intersection(node.all_input_nodes):
                from_input.add(node)
        early = from_input - trained
        cut = [node for node in nodes if node in early and trained.intersection(node.users)]
        if not frozen.intersection(cut):
            return None

        before, after = fx.Graph(), fx.Graph()
        first: dict[fx.Node, fx.Node] = {}
        second = {node: after.placeholder(node.name) for node in cut}
        for node in nodes:
            if node not in trained:
                first[node] = before.node_copy(node, first.__getitem__)
            if node not in early:
                second[node] = after.node_copy(node, second.__getitem__)
        before.output([first[node] for node in cut])
        ones, twos = (_run(before, module, sample[:rows].clone()) for rows in (1, 2))
        forms = [
            (True, one.shape, two.shape) if torch.is_tensor(one) else (False, one, two)
            for one, two in zip(ones, twos, strict=True)
        ]
        split = cls(before, after, forms)
        found = split.head(module, split.trunk(module, sample.clone()).flip(0))
        torch.testing.assert_close(found, module(sample.flip(0)), atol=1e-3, rtol=1e-3)
        return split


class _Tracer(fx.Tracer):
    """Treats a module that is all frozen or all trained as a leaf, so it may hold any code."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        mixed = len({weight.requires_grad for weight in module.parameters()}) == 2
        return not mixed or super().is_leaf_module(module, name)

    def create_arg(self, value: Any) -> Any:
        if type(value) is Tensor and value not in set(self.root.buffers()):
            return value  # A constant. The default would keep it on the traced module.
        return super().create_arg(value)


def _for_batch(rows: int, one: Any, two: Any) -> Any:
    if isinstance(one, tuple):
        return tuple(_for_batch(rows, *pair) for pair in zip(one, two, strict=True))
    return one if one == two else one + (two - one) * (rows - 1)


def _weights(module: nn.Module, node: fx.Node) -> list[Tensor]:
    if node.op not in ("call_module", "get_attr"):
        return []
    used = operator.attrgetter(str(node.target))(module)
    if isinstance(used, nn.Module):
        return list(used.parameters())
    return [used] if isinstance(used, nn.Parameter) else []


def _run(graph: fx.Graph, module: nn.Module, *inputs: Tensor) -> Any:
    return fx.Interpreter(nn.Sequential(module), graph=graph).run(*inputs)
