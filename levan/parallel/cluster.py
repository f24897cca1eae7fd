"""Work on a Dask cluster, when joblib's Dask back end is the active one.

Tasks go to the back end's client and not through `joblib.Parallel`, which hands large arguments to one worker and waits
for ever if that worker dies. Here the scheduler holds all that a task needs, so it can run the task again.
"""

import io
import logging
import os
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

import levan
from levan.errors import InputError, LevanError
from levan.parallel.threads import one_blas_thread, thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10
LARGEST_BATCH = 16
BATCHES_AHEAD = 4  # for each of the cluster's threads


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Makes the cluster of this scheduler the active one. None leaves the work where it is."""
    if address is None:
        yield
        return
    if not address.strip():
        raise InputError("the scheduler's address is empty")
    try:
        from distributed import Client
    except ImportError as error:
        raise LevanError("a scheduler needs Dask: pip install 'levan[cluster]'") from error
    from distributed.utils import silence_logging_cmgr
    from joblib import parallel_config

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
    # Dask would log a traceback for each attempt to reach a lost scheduler.
    with silence_logging_cmgr(logging.CRITICAL), client, parallel_config(backend="dask", client=client):
        yield


def active_cluster() -> Any:
    """The Dask client that work should go to, or None. Work that is on a worker already stays there."""
    if "joblib._dask" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    if (client := getattr(get_active_backend()[0], "client", None)) is None:
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return client
    return None


def spread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None, largest_batch: int = LARGEST_BATCH
) -> Iterator[Result]:
    """Lazy, ordered `map` on the active cluster, or else on `n_jobs` threads.

    On a cluster `function` may run twice for an item, and only what it returns or raises comes back. What it captures
    is sent to each worker once. Each `Path` in it or in an item must lead to the same file on every worker.
    """
    if client := active_cluster():
        return _cluster_map(client, function, iter(items), largest_batch)
    return thread_map(function, items, n_jobs)


def _cluster_map(
    client: Any, function: Callable[[Item], Result], items: Iterator[Item], largest_batch: int
) -> Iterator[Result]:
    from distributed import KilledWorker, Variable
    from distributed.comm.core import CommClosedError

    pool, pending = client.get_executor(pure=False), deque[Any]()
    posted: Any = Variable(client=client)  # type: ignore[no-untyped-call]
    try:
        posted.set(_pack(function))  # on the scheduler, where each worker fetches it once
        # Batches grow, so that a short job still reaches every worker and a long one costs the scheduler little.
        for size in count(1):
            threads = _thread_total(client)
            for _ in range(threads):
                if not (batch := list(islice(items, min(size, largest_batch)))):
                    while pending:
                        yield from pending.popleft().result()
                    return
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")  # its remedy is to scatter
                    pending.append(pool.submit(_run_batch, levan.__version__, posted.name, _pack(batch)))
                while len(pending) > BATCHES_AHEAD * threads:
                    yield from pending.popleft().result()
    except KilledWorker as error:
        raise LevanError("several workers died on the same task; do they have enough memory?") from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise LevanError("the cluster cancelled the work, or its scheduler was lost") from error
    finally:
        for future in pending:
            future.cancel()
        if client.status == "running":
            posted.delete()


def _thread_total(client: Any) -> int:
    if not (threads := sum(client.nthreads().values())):
        logger.warning("the cluster has no workers; waiting for one")
        client.wait_for_workers(1)
    return max(1, int(threads))


def _pack(value: Any) -> bytes:
    """`value` as bytes for a worker, which has its own working directory."""
    import cloudpickle

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, Path):
                return _shared_path, (str(item.absolute()), os.path.lexists(item) and os.access(item, os.R_OK))
            return super().reducer_override(item)

    Packer(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _shared_path(name: str, is_readable: bool) -> Path:
    """Stops the job if a worker lacks a file. Otherwise it would pass for a bad image, and change the result."""
    if is_readable and not os.access(name, os.R_OK):
        raise LevanError(f"a worker cannot read {name}: images and runs must be in a folder that all machines share")
    return Path(name)


def _run_batch(version: str, function: str, batch: bytes) -> list[Any]:
    if version != levan.__version__:
        raise LevanError(f"a worker has levan {levan.__version__}, and this machine has {version}")
    call, items = _fetch(function), pickle.loads(batch)
    one_blas_thread()  # never undone, since the worker's other threads rely on it too
    return list(map(call, items))


@lru_cache(maxsize=4)
def _fetch(name: str) -> Any:
    from distributed import Variable, get_client

    posted: Any = Variable(name, get_client())  # type: ignore[no-untyped-call]
    return pickle.loads(posted.get(timeout=1))  # it is gone if the job has been given up
