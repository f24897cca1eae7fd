"""Time and memory at the paper's size.

    python benchmarks/codebook_scale.py word WORD_FOLDERS WORD OTHER_WORDS [JOBS]
    python benchmarks/codebook_scale.py classifier JPEGImages [JOBS]

`word` adds one word of 400 different images to the bundled codebook, from the files. The time includes describing its
300,000 negatives, from that many other words, among which the images of the other folders are dealt out.
`classifier` trains 20 classes, with arbitrary labels, on 5,000 photos against 716 words. These are the bundled ones
repeated, with noise on each copy so that all concepts are in use.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import levan
from levan.codebook.folders import flattened, read_folders
from levan.codebook.matching import QuantisedLinear
from levan.images.listing import list_images

IMAGES = 420  # of which about 400 are left without the duplicates


def with_words(count, jobs):
    concepts, random = levan.VisualConcepts.load().set_params(n_jobs=jobs), np.random.default_rng(0)
    own = concepts.codebook_
    rows = np.arange(count) % len(own.words)
    centres = (own.centres[rows] + random.integers(-3, 4, own.centres[rows].shape)).clip(0, 127).astype(np.uint8)
    classifiers = QuantisedLinear(
        own.classifiers.weights[rows], own.classifiers.scales[rows], own.classifiers.offsets[rows]
    )
    names, notes = tuple(map(str, range(count))), ({},) * count
    concepts.codebook_ = replace(own, words=names, classifiers=classifiers, centres=centres, notes=notes)
    return concepts


def word(folder, name, count, jobs=None):
    groups, concepts = read_folders(Path(folder)), with_words(int(count), jobs and int(jobs))
    own, others = groups.pop(name)[:IMAGES], flattened(groups)[0]
    labels = ["new"] * len(own) + [str(i % int(count)) for i in range(len(others))]
    print(concepts.set_params(max_images=IMAGES).add_words(own + others, labels).codebook_.notes[-1])


def classifier(photos, jobs=None):
    model = levan.VisualConceptClassifier(with_words(716, 1), n_jobs=jobs and int(jobs))
    model.fit(list_images(photos)[:5000], np.arange(5000) % 20)
    print(len(model.codebook_.get_feature_names_out()), "features")


if __name__ == "__main__":
    started = time.perf_counter()
    {"word": word, "classifier": classifier}[sys.argv[1]](*sys.argv[2:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.perf_counter() - started:.1f} s, {time.process_time():.1f} s of CPU, {peak:.2f} GB")
