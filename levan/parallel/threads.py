"""Threads for work that releases the GIL."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from numbers import Integral
from typing import Any, TypeVar

from levan.errors import InputError
from levan.parallel.memory import image_budget
from levan.parallel.resources import spare_address_space, usable_cores, usable_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024
THREAD_BYTES = 48 << 20  # what a thread takes to work on a usual photo
THREAD_ADDRESS_BYTES = 256 << 20  # with its stack and its own heap, which count under `ulimit -v`


def thread_count(n_jobs: int | None, bytes_each: float = 0) -> int:
    """Threads meant by `n_jobs`: None or -1 is every core that the process may use, -2 all but one.

    They are fewer if the process lacks the memory for them, when each takes `bytes_each` more than usual.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a non-zero integer or None, got {n_jobs!r}")
    wanted = int(n_jobs) if n_jobs is not None and n_jobs > 0 else usable_cores() + 1 + int(n_jobs or -1)
    by_memory = 0.75 * usable_memory() / (THREAD_BYTES + bytes_each)
    by_address_space = spare_address_space() / (THREAD_ADDRESS_BYTES + bytes_each)
    return int(max(1, min(wanted, MAX_THREADS, by_memory, by_address_space)))


def thread_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    n_jobs: int | None,
    bytes_of: Callable[[Item], int] = lambda item: 0,
) -> Generator[Result, None, None]:
    """Lazy `map` on threads: results keep their order, and only a few items are read ahead.

    Items that are large, by `bytes_of`, are read ahead only as far as the memory budget goes.
    """
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[tuple[Future[Result], int]] = deque()
    held = 0
    try:
        for item in items:
            try:
                pending.append((pool.submit(function, item), bytes_of(item)))
            except RuntimeError as error:
                raise MemoryError("cannot start a thread") from error
            held += pending[-1][1]
            while len(pending) > 3 * threads or held > image_budget() / 2:
                held -= pending[0][1]
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_blas_thread() -> AbstractContextManager[object]:
    """Holds BLAS and OpenMP, whose sums depend on the thread count, to one: from now until a `with` block ends."""
    return _thread_pools(len(sys.modules)).limit(limits=1)  # type: ignore[no-any-return]


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Finding the libraries is slow, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
