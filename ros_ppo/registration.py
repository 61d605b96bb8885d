"""Registers `Robot-v0` with Gymnasium, whichever of the two packages is imported first.

Importing Gymnasium here would slow every node's start, and load NumPy before its threads are set.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from typing import Any


def register_with_gymnasium() -> None:
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:
        sys.meta_path.insert(0, _AfterGymnasium())


def _register(gymnasium: Any) -> None:
    gymnasium.register(
        "Robot-v0",
        entry_point="ros_ppo.environment:RobotEnv",
        vector_entry_point="ros_ppo.environment:RobotVectorEnv",
        nondeterministic=True,
    )


class _AfterGymnasium:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        found = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec: Any = next(filter(None, found), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_register(module: Any) -> None:
                load(module)
                _register(module)

            spec.loader.exec_module = load_and_register
        return spec or None
