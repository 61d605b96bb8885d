"""How much more memory this process may use."""

from __future__ import annotations

import contextlib
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_bytes() -> int:
    """Return the least that the host, `ulimit` and any container allow."""
    used = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available, *(each - used.rss for each in _cgroup_limits())]
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(limit - taken)
    return max(min(free), 0)


def _cgroup_limits() -> Iterator[int]:
    """Yield the limits. An allocation above one succeeds, but the process is killed later."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # Version 1, or 2.
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
                yield int((_CGROUPS / controller / group / name).read_text())
