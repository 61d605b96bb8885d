"""Decorators that compile with numba. Only this module may import numba."""

from __future__ import annotations

import contextlib
import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# numba fails on import beside the old `coverage` of a ROS installation, so hide that package.
_coverage = sys.modules.pop("coverage", None)
sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    from numba import njit
    from numba.core.caching import FunctionCache
finally:
    del sys.modules["coverage"]
    if _coverage:
        sys.modules["coverage"] = _coverage


class _Cache(FunctionCache):
    """numba's cache on disk, except that a full disk is not an error."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # numba writes the index first, and it may now point to code from an older source.
            with contextlib.suppress(OSError):
                Path(self._cache_file._index_path).unlink()
            _warn_of_no_cache()


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on the first call, and cache the result if there is a folder to write to."""
    dispatcher: Any = njit(nogil=True, error_model="numpy", **options)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder.
        _warn_of_no_cache()
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """Like `compiled`, for a small function that is copied into its compiled callers."""
    return compiled(function, inline="always")


def lean(function: Callable[..., Any]) -> Any:
    """Like `compiled`, for a function that makes no array and returns none.

    numba then counts no references to its arguments, which can take longer than a small function.
    """
    return compiled(function, _nrt=False)


@functools.cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "cannot cache compiled code, so every start is slow: "
        "set NUMBA_CACHE_DIR to a writable folder with free space"
    )
