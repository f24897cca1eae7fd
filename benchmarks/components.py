"""Plots detection time against the number of components: `python benchmarks/components.py docs/components.svg`.

The components are those of the bundled detectors, repeated as needed. Each point is the mean over the sample photos of
the least CPU time in three runs, on one thread at a threshold of -1.
"""

import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import levan
from levan.images.listing import list_images
from levan.images.loading import image_size, load_image

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/voc2007/JPEGImages"
MODEL_COUNTS = [1, 2, 5, 10, 20, 42, 84]


def milliseconds(detector, photo, fast):
    started = time.process_time()
    detector.detect(photo, threshold=-1, fast=fast, n_jobs=1)
    return 1000 * (time.process_time() - started)


def main(out):
    photos = [load_image(path) for path in islice((p for p in list_images(FOLDER) if image_size(p) == (500, 375)), 4)]
    bundled, rows = levan.load("voc").models, []
    for count in MODEL_COUNTS:
        detector = levan.Detector([replace(m, label=str(i)) for i, m in enumerate(islice(cycle(bundled), count))])
        runs = [[[milliseconds(detector, photo, fast) for fast in (False, True)] for photo in photos] for _ in range(3)]
        rows.append([len(detector.components), *np.min(runs, axis=0).mean(axis=0)])
        print("{} components: exact {:.1f} ms, fast {:.1f} ms".format(*rows[-1]))
    counts, exact, fast = np.transpose(rows)
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.loglog(counts, exact, "o-", label="exact")
    axes.loglog(counts, fast, "o-", label="fast=True")
    axes.set_xticks(counts, [f"{count:.0f}" for count in counts])
    axes.set_yticks(ticks := [10, 20, 50, 100, 200, 500, 1000], map(str, ticks))
    axes.minorticks_off()
    axes.set(xlabel="Components", ylabel="Milliseconds on one core, 500x375")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    main(sys.argv[1])
