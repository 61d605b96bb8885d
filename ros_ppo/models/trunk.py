"""Cuts an encoder where its first trained weight comes in, so that what is before can run once."""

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
    """Two graphs of calls into a module. What passes between them is `[batch, size]`."""

    before: fx.Graph
    after: fx.Graph
    shapes: list[torch.Size]

    @classmethod
    def find(cls, module: nn.Module, sample: Tensor, label: str) -> Split | None:
        """Return None if the module does not begin with frozen weights."""
        if all(weight.requires_grad for weight in module.parameters()):
            return None
        try:
            return cls._cut(module, sample)
        except Exception as error:  # Tracing runs the user's code on stand-ins for tensors.
            _log.warning(
                "%s: its frozen part runs in every epoch, since torch.fx cannot follow its "
                "forward (%s). Move that code into the frozen submodule",
                label,
                cause(error),
            )
            return None

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def trunk(self, module: nn.Module, batch: Tensor) -> Tensor:
        parts = _run(self.before, module, batch)
        return torch.cat([part.reshape(len(batch), -1) for part in parts], 1)

    def head(self, module: nn.Module, stored: Tensor) -> Tensor:
        parts = stored.split([math.prod(shape) for shape in self.shapes], 1)
        shaped = (part.view(-1, *shape) for part, shape in zip(parts, self.shapes, strict=True))
        # Copies, since a layer may work in place.
        return _run(self.after, module, *(part.clone() for part in shaped))

    @classmethod
    @torch.no_grad()
    def _cut(cls, module: nn.Module, sample: Tensor) -> Split | None:
        whole = nn.Sequential(module)  # So that a module that is all frozen is one call.
        nodes = list(_Tracer().trace(whole).nodes)
        seeing, trained, frozen = {nodes[0]}, {nodes[-1]}, set()
        for node in nodes:
            learns = [weight.requires_grad for weight in _weights(whole, node)]
            if any(learns) or trained.intersection(node.all_input_nodes):
                trained.add(node)
            elif learns or frozen.intersection(node.all_input_nodes):
                frozen.add(node)
            if seeing.intersection(node.all_input_nodes):
                seeing.add(node)
        early = seeing - trained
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
        split = cls(
            before, after, [part.shape[1:] for part in _run(before, module, sample.clone())]
        )
        found = split.head(module, split.trunk(module, sample.clone()))
        torch.testing.assert_close(found, module(sample.clone()))
        return split


class _Tracer(fx.Tracer):
    """It does not look into a module that is all frozen or all trained, which may hold any code."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        mixed = len({weight.requires_grad for weight in module.parameters()}) == 2
        return not mixed or super().is_leaf_module(module, name)

    def create_arg(self, value: Any) -> Any:
        if type(value) is Tensor and value not in set(self.root.buffers()):
            return value  # A constant. The default would keep it on the traced module.
        return super().create_arg(value)


def _weights(module: nn.Module, node: fx.Node) -> list[Tensor]:
    if node.op not in ("call_module", "get_attr"):
        return []
    used = operator.attrgetter(str(node.target))(module)
    if isinstance(used, nn.Module):
        return list(used.parameters())
    return [used] if isinstance(used, nn.Parameter) else []


def _run(graph: fx.Graph, module: nn.Module, *inputs: Tensor) -> Any:
    return fx.Interpreter(nn.Sequential(module), graph=graph).run(*inputs)
