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
import dataclasses, resource, sys, time, levan
detector = levan.Detector([dataclasses.replace(model, photo_side=None) for model in levan.load("voc").models])
fast = sys.argv[3] == "True"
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


def count(detector, fast, n_jobs, photo, threshold=-1):
    return len(detector.detect(photo, threshold=threshold, fast=fast, n_jobs=n_jobs))


def learned_components(paths, least=250):
    """The models are repeated as needed; copies share no more work than different models would."""
    models, source = [], cycle(levan.load(paths).models)
    while (total := sum(len(model.components) for model in models)) < least:
        models.append(replace(next(source), label=str(total)))
    return levan.Detector(models)


def test_beside_the_yardsticks(measure, photos, detectors, ffld, yolo, pytestconfig):
    """All take turns on each photo, so each starts with cold caches."""
    bundled, horse = detectors["20 bundled classes"], detectors["horse"]
    rows = {
        "20 bundled classes, fast, default thresholds": partial(count, bundled, True, 1, threshold=None),
        "20 bundled classes, fast, at -1": partial(count, bundled, True, 1),
        "20 bundled classes, exact, at -1": partial(count, bundled, False, 1),
        "20 reference classes, fast, at -1": partial(count, detectors["20 reference classes"], True, 1),
        "bundled horse, fast, default threshold": partial(count, levan.load("horse"), True, 1, threshold=None),
        "reference horse, exact, at -1": partial(count, horse, False, 1),
    }
    if pytestconfig.option.learned:
        learned = learned_components(pytestconfig.option.learned)
        rows[f"{len(learned.components)} learned components, fast, at -1"] = partial(count, learned, True, 1)
    first = next(iter(rows))
    assert sum(measure("detection", first, rows.pop(first), photos, rows | ffld("horse") | yolo))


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
    """Twenty classes at full size on two threads. Both pictures are mosaics of the same photos, so equally busy."""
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
