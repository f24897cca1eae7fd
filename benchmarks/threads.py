"""How detection scales with threads: `python benchmarks/threads.py PHOTOS`, on a machine with many cores.

It gives the time by the clock of one photo and of a batch of files, as the least of three runs, and the speed-up.
"""

import sys
import timeit
from functools import partial

import joblib

import levan
from levan.images.listing import list_images
from levan.images.loading import load_image

SINGLE_PHOTOS = 12


def one_by_one(detector, images, **options):
    for image in images:
        detector.detect(image, **options)


def batch(detector, images, **options):
    list(detector.detect_many(images, **options))


def main(folder):
    files = list_images(folder)
    arrays = list(map(load_image, files[:SINGLE_PHOTOS]))
    counts = [n for n in (1, 2, 4, 8, 16, 32) if n <= joblib.cpu_count()]
    print(f"{'':32}{'ms a photo':>10}", *(f"{n:>6}" for n in counts[1:]))
    for name, fast in ("horse", False), ("voc", False), ("voc", True):
        detector = levan.load(name)
        for job, images in (one_by_one, arrays), (batch, files if fast or name == "horse" else files[:64]):
            runs = [partial(job, detector, images, fast=fast, n_jobs=n) for n in counts]
            first, *others = (min(timeit.repeat(run, number=1, repeat=3)) for run in runs)
            row = f"{name}, {'fast' if fast else 'exact'}, {job.__name__}"
            print(f"{row:32}{1000 * first / len(images):10.1f}", *(f"{first / each:5.1f}x" for each in others))


if __name__ == "__main__":
    main(*sys.argv[1:])
