"""The paper's baselines beside a codebook, on class folders.

    python benchmarks/codebook_baselines.py CODEBOOK WORD_FOLDERS TRAIN_FOLDERS TEST_FOLDERS [IMAGES_A_WORD]

KMS-ALL clusters the dense patches of all words together, and KMS-SUB those of each word, with no saliency and no miSVM.
Both get the codebook's images, its number of concepts, its projection and its encoding, and are judged by their counts.
Each is scored on the given split, and on the ten of `levan codebook evaluate --train-per-class 100`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans

import levan
from levan import _core
from levan.codebook.encoding import encode
from levan.codebook.evaluation import run_rounds
from levan.codebook.folders import read_folders
from levan.codebook.kernels import grams_by_kind
from levan.codebook.matching import QuantisedLinear
from levan.codebook.model import project
from levan.codebook.patches import working_image
from levan.codebook.protocols import random_splits
from levan.codebook.words import cluster

PATCHES = 150  # of each image, as many as a bag has


def dense_points(concepts, paths, random):
    points = []
    for pixels in map(working_image, paths):
        patches = random.permutation(np.concatenate(concepts.sampling().patches(pixels.shape)))[:PATCHES]
        points.append(project(concepts.codebook_.projection, _core.describe_patches(pixels, patches)))
    return np.concatenate(points)


def baselines(concepts, groups, count):
    own, random = concepts.codebook_, np.random.default_rng(0)
    points = [dense_points(concepts, groups[word][:count], random) for word in own.words]
    together = MiniBatchKMeans(own.n_concepts, init="random", n_init=1, batch_size=20_000, max_iter=2, random_state=0)
    centres = {
        "KMS-ALL": np.rint(together.fit(np.concatenate(points).astype(np.float32)).cluster_centers_).astype(np.uint8),
        "KMS-SUB": np.concatenate([cluster(each, own.centres.shape[1], 0) for each in points]),
    }
    unused = QuantisedLinear(own.classifiers.weights[:1], own.classifiers.scales[:1], own.classifiers.offsets[:1])
    return {name: replace(own, words=("",), classifiers=unused, centres=each[None]) for name, each in centres.items()}


def main(codebook, words, train, test, count=500):
    concepts, shuffled = levan.VisualConcepts.load(codebook), random_splits([Path(train), Path(test)], 100, None, 10, 0)
    is_train = np.array([path.is_relative_to(train) for path in shuffled.images])
    given = replace(shuffled, rounds=[(is_train, ~is_train)])

    def report(name, grams, is_read, weight):
        first, second = (run_rounds(grams, each, is_read, weight=weight) for each in (given, shuffled))
        print(f"{name:24}{first.mean:.1%}   {second.mean:.1%} +- {second.deviation:.1%}", flush=True)

    encoded = encode(concepts.codebook_, concepts.sampling(), given.images, None)
    grams = grams_by_kind(encoded.features, None)
    for name, weight in ("visual concepts", None), ("  classifiers alone", 1), ("  clusters alone", 0):
        report(name, grams, encoded.is_read, weight)
    for name, baseline in baselines(concepts, read_folders(Path(words)), int(count)).items():
        encoded = encode(baseline, concepts.sampling(), given.images, None, kinds=["counts"])
        report(name, grams_by_kind(encoded.features, None), encoded.is_read, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
