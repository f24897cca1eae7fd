"""Independent tasks side by side, in processes or on a cluster, where one that fails does not stop the others."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from levan.errors import LevanError, StoreError
from levan.parallel.cluster import active_cluster, spread_map
from levan.parallel.resources import usable_cores, usable_memory
from levan.parallel.threads import one_blas_thread, thread_count

Result = TypeVar("Result")
logger = logging.getLogger(__name__)

WORKER_BYTES = 1 << 30  # what a worker takes to learn a phrase or a word


@dataclass(frozen=True)
class Failure:
    """Why a task gave no result."""

    reason: str


def worker_count(n_jobs: int | None) -> int:
    """Processes meant by `n_jobs`, but no more than there are cores, and memory beside the parent's."""
    return max(1, min(thread_count(n_jobs), usable_cores(), usable_memory() // WORKER_BYTES - 1))


def run_tasks(
    function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Result | Failure]:
    """`function(*task)` for each task, lazily and in order. A full disk or a lack of memory stops them all."""
    workers = max(1, min(worker_count(n_jobs), len(tasks))) if isinstance(tasks, Sized) else worker_count(n_jobs)
    if workers == 1 or active_cluster():
        yield from spread_map(partial(_attempt, function), tasks, 1, largest_batch=1)
        return
    # Where psutil is installed, joblib replaces a worker that has grown by 300 MB, and loses no task.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning, "joblib")
    parallel = Parallel(
        workers, return_as="generator", max_nbytes=None, initializer=_depend_on, initargs=(os.getpid(),)
    )
    with _ctrl_c_held():
        results = parallel(delayed(_attempt)(function, task) for task in tasks)
    yield from results


def _attempt(function: Callable[..., Result], task: tuple[Any, ...]) -> Result | Failure:
    try:
        with one_blas_thread():
            return function(*task)
    except (StoreError, MemoryError):
        raise
    except Exception as error:
        logger.debug("A task failed", exc_info=True)
        return Failure(str(error) if isinstance(error, LevanError) else f"{type(error).__name__}: {error}")


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Workers started meanwhile never see Ctrl-C. It goes to their parent, which ends them without a traceback."""
    if sys.platform == "win32":
        yield
        return
    # Starting either of these helpers unblocks the signal.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _depend_on(parent: int) -> None:
    """Ends this worker if its parent is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if sys.platform != "win32":  # where the parent's id never changes, and may be that of a launcher
        threading.Thread(target=watch, daemon=True).start()
