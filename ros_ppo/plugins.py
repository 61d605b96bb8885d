"""Loads the user's own code. Only a parameter may name such code, never a message or a policy."""

from __future__ import annotations

import importlib
import runpy
import sys
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError


def load_named(parameter: str, name: str) -> Any:
    """Return the object that `module:name` or `file.py:name` names."""
    place, _, attribute = name.rpartition(":")
    try:
        if not place.endswith(".py"):
            return getattr(importlib.import_module(place), attribute)
        path = Path(place).expanduser().resolve()
        if str(path.parent) not in sys.path:  # So that it can import the files beside it.
            sys.path.append(str(path.parent))
        return runpy.run_path(str(path))[attribute]
    except (Exception, SystemExit) as error:
        raise RosPpoError(
            f"{parameter} {name} cannot be loaded as module:name or file.py:name: {cause(error)}"
        ) from None


def cause(error: BaseException) -> str:
    """Return an error of the user's code as one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]
