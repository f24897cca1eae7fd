"""The cores and the memory that this process really has, which in a container are not the machine's."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path

_PROC, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
_ASSUMED_MEMORY = 8 << 30  # where the system does not say


def usable_cores() -> int:
    """The cores that the process may run on, or its container's quota if that is less."""
    if _has_cpu_quota() or "LOKY_MAX_CPU_COUNT" in os.environ:
        from joblib import cpu_count  # which takes longer to import than a photo to search

        return int(cpu_count())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def usable_memory() -> int:
    """The bytes that this process and its workers may use together: the machine's, or its container's if fewer."""
    try:
        physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, OSError, ValueError):
        physical = _ASSUMED_MEMORY
    return min([physical, *_container_memory_limits()])


def spare_address_space() -> float:
    """The bytes that `ulimit -v` still leaves this process, which are usually infinite."""
    if sys.platform == "linux":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            n_pages = _first_word(_PROC / "statm") or "0"
            return limit - int(n_pages) * resource.getpagesize()
    return inf


@cache
def _has_cpu_quota() -> bool:
    return any(_first_word(_CGROUPS / name).isdigit() for name in ("cpu.max", "cpu/cpu.cfs_quota_us"))


def _container_memory_limits() -> Iterator[int]:
    """The limits of the process's control group and of those above it, in version 2 or 1 of Linux's cgroups."""
    with suppress(OSError, ValueError):
        for line in (_PROC / "cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                path = Path(group.lstrip("/"))
                limits = (_first_word(_CGROUPS / controllers / folder / name) for folder in (path, *path.parents))
                yield from map(int, filter(str.isdigit, limits))


def _first_word(path: Path) -> str:
    with suppress(OSError, IndexError):
        return path.read_text().split()[0]
    return ""
