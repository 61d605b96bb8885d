"""Finds where a network reads a tensor's value in Python. Export would store it as a constant."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_CONDITIONS = {"__bool__", "__contains__", "allclose", "equal", "is_nonzero"}
_CONVERSIONS = {"__array__", "__float__", "__index__", "__int__", "item", "numpy", "tolist"}
_READS = _CONDITIONS | _CONVERSIONS | {"tensor"}  # torch.tensor copies values out of the trace.
_TORCH = str(Path(torch.__file__).parent)


def find_python_read(forward: Callable[[], object], variables: list[Tensor]) -> str | None:
    """Return the `file:line` where `forward` reads a value that depends on the `variables`.

    An assertion does not count, since the export is correct without it.
    """
    with _Reads(variables) as reads:
        forward()
    for number, place in enumerate(reads.places):
        try:
            with _Reads(variables, inverted=number):
                forward()
        except (AssertionError, ValueError):
            continue
        except Exception:  # The other branch may fail on this input.
            pass
        return place
    return None


class _Reads(TorchFunctionMode):
    """Follows the variables through torch's functions. Read number `inverted` is negated."""

    def __init__(self, variables: list[Tensor], inverted: int | None = None) -> None:
        super().__init__()
        self.places: list[str] = []
        self._inverted = inverted
        # Keyed by storage, so that views count. Keeping the tensors prevents reuse of addresses.
        self._variables = dict(_storages(variables))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = _storages([args, list((kwargs or {}).values())])
        if not any(address in self._variables for address, _ in given):
            return result
        name = getattr(func, "__name__", "")
        self._variables.update(_storages([args[0] if name == "__setitem__" else result]))
        if name in _READS:
            if len(self.places) == self._inverted and isinstance(result, bool):
                result = not result
            frames = traceback.extract_stack()[:-1]
            caller = next(each for each in reversed(frames) if not each.filename.startswith(_TORCH))
            self.places.append(f"{Path(caller.filename).name}:{caller.lineno}")
        return result


def _storages(values: Iterable[Any]) -> Iterator[tuple[int, Tensor]]:
    for each in values:
        if isinstance(each, list | tuple):
            yield from _storages(each)
        elif isinstance(each, Tensor) and each.layout == torch.strided and each.numel():
            yield each.untyped_storage().data_ptr(), each
