"""Times deep detection on one core, beside N: `python benchmarks/deep_speed.py PHOTOS [MODEL]`.

N is ONNX Runtime's float32 pass of the network at 448x336. The jobs take turns on each of the first 500x375 photos, and
a figure is the mean over the photos of the least processor time.
"""

import sys
import time
from functools import partial
from itertools import islice

import numpy as np

import levan
from levan.features.deep.encoding import encode
from levan.features.deep.patches import scaled_to_grid
from levan.features.network import Network
from levan.images.listing import list_images
from levan.images.loading import image_size, load_image

PHOTOS, ROUNDS, GRID = 6, 3, (24, 32)


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main(folder, model="voc"):
    every = levan.load(model, features="deep")
    one, n_labels = levan.Detector(every.models[:1]), len(every.labels)
    paths = islice((path for path in list_images(folder) if image_size(path) == (500, 375)), PHOTOS)
    least = []
    for photo in map(load_image, paths):
        jobs = {
            "N": partial(Network(quantised=False).tokens_on, scaled_to_grid(photo, *GRID), *GRID),
            "The encoding alone": partial(encode, photo),
            "One label": partial(one.detect, photo, n_jobs=1),
            f"{n_labels} labels": partial(every.detect, photo, n_jobs=1),
            f"{n_labels} labels, fast": partial(every.detect, photo, fast=True, n_jobs=1),
        }
        least.append(np.min([[seconds(job) for job in jobs.values()] for _ in range(ROUNDS)], axis=0))
    means = np.mean(least, axis=0)
    for name, mean in zip(jobs, means, strict=True):
        print(f"{name}: {1000 * mean:.1f} ms, {mean / means[0]:.3f} N")
    print(f"Each further label: {1000 * (means[3] - means[2]) / max(n_labels - 1, 1):.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
