import joblib
import pytest

from levan.parallel import memory, resources
from levan.parallel.threads import thread_count, thread_map
from levan.parallel.workers import worker_count


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Lays out the files by which Linux describes a container."""
    caches = resources.usable_memory, resources._has_cpu_quota, memory.image_budget
    monkeypatch.setattr(resources, "_PROC", tmp_path)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)

    def lay_out(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        for each in caches:
            each.cache_clear()

    yield lay_out
    for each in caches:
        each.cache_clear()


@pytest.mark.parametrize(
    "files",
    [
        {"cgroup": "0::/job/step", "job/step/memory.max": "max", "job/memory.max": 1 << 29},
        {"cgroup": "4:memory:/hidden/from/inside\n1:cpu:/", "memory/memory.limit_in_bytes": 1 << 29},
    ],
)
def test_threads_and_workers_fit_a_containers_memory(container, files):
    container(files)
    assert resources.usable_memory() == 1 << 29
    assert (thread_count(64), thread_count(64, bytes_each=1 << 27), worker_count(64)) == (8, 2, 1)


def test_threads_fit_a_containers_cpu_quota(container, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    container({"cpu.max": "300000 100000"})
    assert (thread_count(None), thread_count(-2)) == (3, 2) and worker_count(64) <= 3


def test_many_threads_fit_a_capped_address_space(capped):
    code = (
        "from levan.parallel.threads import *; import time; print(len(list(thread_map(time.sleep, [0.01] * 99, 64))))"
    )
    assert capped(code, megabytes=900) == "99\n"


def test_large_items_are_not_read_far_ahead():
    items = iter(range(100))
    assert next(thread_map(int, items, 16, lambda _: memory.image_budget() // 5)) == 0
    assert next(items) == 3
