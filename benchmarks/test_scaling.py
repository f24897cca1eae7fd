"""Many components, two threads and large photos. Where cyffld2 is installed, its horse model is the yardstick."""

import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import pytest
from PIL import Image

import levan

by_the_clock = pytest.mark.benchmark(timer=time.perf_counter)
LARGE_PHOTO = """
import resource, sys, time, levan
detector, fast = levan.load("voc"), sys.argv[3] == "True"
detector.detect(sys.argv[1], max_size=100, fast=fast)
for path in sys.argv[1:3]:
    started = time.process_time()
    detector.detect(path, threshold=-1, fast=fast, n_jobs=2)
    print(time.process_time() - started)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


@pytest.fixture(scope="module")
def detectors(model_path):
    bundled = levan.load("voc")
    return {
        "horse": levan.load(model_path("horse")),
        "20 reference classes": levan.load([model_path(label) for label in bundled.labels]),
        "20 bundled classes": bundled,
    }


@pytest.fixture(scope="module")
def yardstick(ffld):
    return {f"{name} on one class": peer for name, peer in ffld("horse").items()}


def count(detector, fast, n_jobs, photo):
    return len(detector.detect(photo, threshold=-1, fast=fast, n_jobs=n_jobs))


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("name", ["horse", "20 reference classes", "20 bundled classes"])
def test_classes(measure, photos, detectors, yardstick, name, fast):
    job = f"{name}, {'fast' if fast else 'exact'}"
    assert sum(measure(job, "levan", partial(count, detectors[name], fast, 1), photos, yardstick))


def test_250_learned_components(measure, photos, yardstick, pytestconfig):
    """The models given with --learned are repeated as needed; copies share no more work than different models would."""
    if not pytestconfig.option.learned:
        pytest.skip("name detectors from `levan learn` with --learned")
    models, source = [], cycle(levan.load(pytestconfig.option.learned).models)
    while (total := sum(len(model.components) for model in models)) < 250:
        models.append(replace(next(source), label=str(total)))
    detect = partial(count, levan.Detector(models), True, 1)
    assert sum(measure(f"{total} learned components, fast", "levan", detect, photos, yardstick))


@by_the_clock
@pytest.mark.parametrize(("name", "fast"), [("horse", False), ("20 bundled classes", True)])
def test_two_threads(measure, photos, detectors, name, fast):
    one, two = (partial(count, detectors[name], fast, n_jobs) for n_jobs in (1, 2))
    assert sum(measure(f"two threads, {name}", "levan", two, photos, {"one thread": one}))


@by_the_clock
@pytest.mark.parametrize(("name", "fast"), [("horse", False), ("20 bundled classes", True)])
def test_two_threads_on_a_batch(measure, photos, detectors, name, fast):
    def batch(n_jobs, images):
        return sum(map(len, detectors[name].detect_many(images, threshold=-1, fast=fast, n_jobs=n_jobs)))

    job, peers = f"two threads, {name}, batch of {4 * len(photos)}", {"one thread": partial(batch, 1)}
    assert sum(measure(job, "levan", partial(batch, 2), [4 * photos], peers))


@pytest.mark.parametrize("fast", [False, True])
def test_twelve_megapixels(photos, tmp_path, capsys, fast):
    """Twenty classes on two threads. Both pictures are mosaics of the same photos, so they are equally busy."""
    tiles = cycle(photos)
    for side in 2, 8:
        mosaic = np.vstack([np.hstack([next(tiles) for _ in range(side)]) for _ in range(side)])
        Image.fromarray(mosaic).save(tmp_path / f"{side}.jpg", quality=95)
    command = [sys.executable, "-c", LARGE_PHOTO, tmp_path / "2.jpg", tmp_path / "8.jpg", str(fast)]
    small, large, memory = map(float, subprocess.check_output(command).split())
    assert small > 0
    with capsys.disabled():
        print(
            f"\nfast={fast}: {large:.1f} s of CPU and {memory:.2f} GB; {large / small:.1f}x the time for 16x the pixels"
        )
