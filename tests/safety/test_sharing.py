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
from matplotlib.cbook import get_sample_data
from numpy.testing import assert_equal
from PIL import Image

import levan

NAMES = ["person", "car"]
PORTRAIT = get_sample_data("grace_hopper.jpg", asfileobj=False)
# After each 500 exact and 500 fast detections, prints the boxes found, resident bytes, Python blocks and open files.
LONG_RUN = """
import dataclasses, gc, os, sys, PIL.Image, levan
detector = levan.Detector([dataclasses.replace(levan.load("person").models[0], interval=2)])
images = [PIL.Image.open(sys.argv[1]).resize((70 + i % 10, 80 + i // 5)) for i in range(50)]
for _ in range(10):
    found = []
    for options in {"threshold": -2}, {"threshold": -2, "fast": True}:
        count = sum(len(detector.detect(image, n_jobs=1 + i % 2, **options)) for i, image in enumerate(images * 8))
        found.append(count + sum(map(len, detector.detect_many(images * 2, n_jobs=2, **options))))
    gc.collect()
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    print(min(found), resident, sys.getallocatedblocks(), len(os.listdir("/proc/self/fd")))
"""


def rows(found):
    return [found.boxes, found.scores, found.labels, found.parts]


@pytest.fixture(scope="module")
def images():
    with Image.open(PORTRAIT) as photo:
        return [np.asarray(photo.resize((100 - 2 * index, 105 + 4 * index))) for index in range(6)]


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
    table = np.loadtxt(capped(LONG_RUN, PORTRAIT, megabytes=2048, seconds=300).splitlines(), int)
    found, resident, blocks, files = table.T
    assert len(found) == 10 and found.min() >= 100
    # Scratch memory grows by a step whenever more threads than ever overlap. A leak would grow in every round.
    assert np.median(np.diff(resident)) < 1 << 17 and resident[-1] - resident[0] < 16 << 20
    assert blocks[-1] - blocks[1] < 400 and files[-1] == files[1]
