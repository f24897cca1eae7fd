import os
import socket
import sys
import threading
import time
from itertools import count, islice
from pathlib import Path

import pytest
from joblib import Parallel, delayed, parallel_config

import levan
from levan.parallel import cluster as clusters
from levan.parallel.cluster import active_cluster, spread_map, use_scheduler
from levan.parallel.workers import Failure, run_tasks


@pytest.fixture
def _active(cluster):
    with parallel_config(backend="dask", client=cluster.client):
        yield


@pytest.mark.usefixtures("_active")
class TestOnACluster:
    def test_an_endless_input_is_mapped_lazily_in_order_and_elsewhere(self):
        numbers, processes = zip(*islice(spread_map(lambda n: (n, os.getpid()), count(), 1), 200), strict=True)
        assert numbers == tuple(range(200)) and os.getpid() not in processes

    def test_a_function_is_sent_once_and_not_left_behind(self, cluster):
        large = bytearray(1_000_000)
        assert len(set(spread_map(lambda _: id(large), range(100), 1))) <= 2  # the worker's threads
        deadline = time.monotonic() + 30
        while cluster.client.run_on_scheduler(
            lambda dask_scheduler: len(dask_scheduler.extensions["variables"].variables)
        ):
            assert time.monotonic() < deadline

    def test_a_failed_task_does_not_stop_the_others(self):
        outcomes = list(run_tasks(lambda n: 6 // n, [(2,), (0,), (3,)], 1))
        assert outcomes[::2] == [3, 2] and isinstance(outcomes[1], Failure)

    def test_a_file_that_a_worker_lacks_stops_the_job(self, tmp_path):
        own = Path(f"/proc/self/task/{os.getpid()}")  # which no other process has
        if not own.exists():
            pytest.skip("needs /proc")
        with pytest.raises(levan.LevanError, match="folder that all machines share"):
            list(run_tasks(Path.exists, [(own,)], 1))

    def test_another_version_is_refused(self, monkeypatch):
        monkeypatch.setattr(levan, "__version__", "0.0")
        with pytest.raises(levan.LevanError, match="a worker has levan"):
            list(spread_map(abs, [1], 1))

    def test_a_whole_job_on_a_worker_stays_there(self):
        assert active_cluster() is not None
        assert Parallel()(delayed(lambda: clusters.active_cluster())() for _ in range(2)) == [None, None]


def test_other_back_ends_are_no_cluster():
    with parallel_config(backend="threading"):
        assert active_cluster() is None
    assert active_cluster() is None


def test_a_job_waits_for_a_worker_and_ends_if_the_scheduler_is_lost(empty_cluster, monkeypatch):
    def add_worker_when_told(message):
        assert "waiting for one" in message
        threading.Timer(0.2, empty_cluster.add_worker).start()

    monkeypatch.setattr(clusters.logger, "warning", add_worker_when_told)
    with pytest.raises(levan.LevanError, match="scheduler was lost"), use_scheduler(empty_cluster.address):
        for number in spread_map(abs, count(), 1):
            if number == 20:
                empty_cluster.processes[0].kill()
    assert number >= 20


def test_a_task_that_kills_its_workers_ends_the_job(empty_cluster):
    empty_cluster.client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    empty_cluster.add_worker()
    with pytest.raises(levan.LevanError, match="enough memory"), use_scheduler(empty_cluster.address):
        list(spread_map(os._exit, [1], 1))


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{deaf.getsockname()[1]}", "127.0.0.1:port", "":
            with pytest.raises(levan.InputError, match="scheduler"), use_scheduler(address):
                pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(levan.LevanError, match=r"levan\[cluster\]"), use_scheduler("127.0.0.1:1"):
        pass
