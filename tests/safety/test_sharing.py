"""One detector in several threads, in a forked child and in worker processes; and its memory over a long run."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_equal

import levan

NAMES = ["horse", "car"]
# After every 1,000 detections, prints the boxes found, the resident bytes, the Python blocks and the open files.
LONG_RUN = """
import gc, os, sys, numpy, levan
from levan.dpm.model import Model
detector = levan.Detector([Model("horse", levan.load("horse").components[:2], interval=2, voting=True)])
rng = numpy.random.default_rng(0)
images = [rng.integers(0, 256, (*rng.integers(40, 56, 2), 3), "u1") for _ in range(50)]
for _ in range(10):
    found = sum(len(detector.detect(image, threshold=-5, n_jobs=1 + i % 2)) for i, image in enumerate(images * 16))
    found += sum(map(len, detector.detect_many(images * 4, threshold=-5, n_jobs=2)))
    gc.collect()
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    print(found, resident, sys.getallocatedblocks(), len(os.listdir("/proc/self/fd")))
"""


def rows(found):
    return [found.boxes, found.scores, found.labels, found.parts]


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return [rng.integers(0, 256, (60 + 9 * index, 110 - 7 * index, 3), np.uint8) for index in range(6)]


@pytest.fixture(scope="module", params=[{}, {"fast": True}], ids=["exact", "fast"])
def options(request):
    return {"threshold": -1.3, "interval": 3} | request.param


@pytest.fixture(scope="module")
def expected(images, options):
    detector = levan.load(NAMES)
    results = [detector.detect(image, n_jobs=1, **options) for image in images]
    assert all(map(len, results))
    return list(map(rows, results))


def test_threads_share_a_detector_from_its_first_use(images, options, expected):
    detector, start = levan.load(NAMES), threading.Barrier(4)

    def work(index):
        start.wait()
        if index:
            return [rows(detector.detect(image, n_jobs=index, **options)) for image in images * 3]
        return list(map(rows, detector.detect_many(images * 3, n_jobs=2, **options)))

    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(work, range(4))), [expected * 3] * 4)


@pytest.mark.skipif(sys.platform != "linux", reason="fork without exec is safe only on Linux")
@pytest.mark.skipif(os.environ.get("LEVAN_SANITIZER") is not None, reason="a sanitizer's own locks do not survive it")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("is_used", [True, False])
def test_a_fork_while_other_threads_detect(images, options, expected, is_used):
    """The other threads are inside the engine, or are preparing new detectors, when the child is cut off from them."""
    detector, stop = levan.load(NAMES), threading.Event()
    many = levan.load("voc").models
    if is_used:
        detector.detect(images[0], **options)

    def keep_busy():
        while not stop.is_set():
            (detector if is_used else levan.Detector(many)).detect(images[0], n_jobs=2, **options)

    def check():
        assert_equal([rows(detector.detect(image, n_jobs=2, **options)) for image in images], expected)

    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(5):
                (child := multiprocessing.get_context("fork").Process(target=check, daemon=True)).start()
                child.join(30)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    assert not any(each.exception() for each in busy)


def test_worker_processes(images, options, expected):
    detect = partial(levan.load(NAMES).detect, **options)
    detect(images[0])
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_equal(list(map(rows, pool.map(detect, images))), expected)
    assert_equal(list(map(rows, Parallel(2, max_nbytes=100)(map(delayed(detect), images)))), expected)


def test_memory_is_flat_over_10000_detections(capped):
    table = np.loadtxt(capped(LONG_RUN, megabytes=2048, seconds=300).splitlines(), int)
    print(table)
    found, resident, blocks, files = table.T
    assert len(found) == 10 and found.min() >= 1000
    assert resident[-1] - resident[1] < 1 << 20  # 130 bytes a detection
    assert blocks[-1] - blocks[1] < 400 and files[-1] == files[1]
