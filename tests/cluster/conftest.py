"""A real Dask scheduler and worker processes on loopback, in a working directory of their own."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from distributed import Client

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, home):
        self.home, self.processes = home, []

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK, "--scheduler-file", "scheduler.json"]
        with (self.home / "log").open("a") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.home, stdout=log, stderr=log))
        return self.processes[-1]

    def add_worker(self, threads=1):
        count = len(self.client.nthreads())
        worker = self.start("worker", "--no-nanny", "--nthreads", str(threads), "--local-directory", str(self.home))
        self.client.wait_for_workers(count + 1, timeout=120)
        return worker

    @contextmanager
    def losing_a_worker(self, after):
        """Adds a worker, and kills it with work in its hands once it has finished `after` tasks."""
        others = set(self.client.nthreads())
        worker, over, lost = self.add_worker(), threading.Event(), []
        (address,) = set(self.client.nthreads()) - others

        def watch():
            seen = set()
            while not lost and not over.wait(0.01):
                seen.update(held := self.client.processing()[address])
                if held and len(seen) - len(held) >= after:
                    worker.send_signal(signal.SIGSTOP)
                    over.wait(0.1)  # for what it has already sent to arrive
                    lost.extend(self.client.processing()[address])
                    worker.send_signal(signal.SIGKILL if lost else signal.SIGCONT)

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
            worker.kill()
        assert lost, "the job ended before the worker could be killed"


@contextmanager
def started(home):
    cluster = Cluster(home)
    try:
        cluster.start("scheduler", "--port", "0")
        with Client(scheduler_file=home / "scheduler.json", set_as_default=False, timeout=120) as cluster.client:
            cluster.address = cluster.client.scheduler.address
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """With one worker of two threads."""
    if os.name != "posix":
        pytest.skip("workers are stopped with POSIX signals")
    with started(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker(threads=2)
        yield cluster


@pytest.fixture
def empty_cluster(tmp_path):
    with started(tmp_path) as cluster:
        yield cluster
