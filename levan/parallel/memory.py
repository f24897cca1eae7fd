"""One budget for the images that all threads work on at a time, so that memory does not grow with the cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from levan.parallel.resources import spare_address_space, usable_memory
from levan.parallel.semaphore import WeightedSemaphore

LARGEST_BUDGET = 1_500_000_000
_this_thread = threading.local()


@cache
def image_budget() -> int:
    """The bytes that images in work may take together."""
    return int(max(1, min(LARGEST_BUDGET, usable_memory() / 2, spare_address_space() / 4)))


@contextmanager
def reserve_memory(n_bytes: float) -> Iterator[None]:
    """Waits until this much of the budget is free, and holds it. More than the whole budget runs alone.

    An outer reservation covers those inside it. The block must not wait for another thread that reserves.
    """
    if getattr(_this_thread, "has_reserved", False):
        yield
        return
    with _semaphore().hold(int(n_bytes)):
        _this_thread.has_reserved = True
        try:
            yield
        finally:
            _this_thread.has_reserved = False


_semaphores: dict[int, WeightedSemaphore] = {}


def _semaphore() -> WeightedSemaphore:
    """This process's: after a fork, the threads that held the parent's are gone."""
    process = os.getpid()
    return _semaphores.get(process) or _semaphores.setdefault(process, WeightedSemaphore(image_budget()))
