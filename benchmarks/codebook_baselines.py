"""The paper's baselines beside a codebook, on class folders.

    python benchmarks/codebook_baselines.py CODEBOOK WORD_FOLDERS TRAIN_FOLDERS TEST_FOLDERS [IMAGES_A_WORD]

KMS-ALL clusters the dense patches of all words together, and KMS-SUB those of each word, with no saliency and no miSVM.
Both get the codebook's images, its number of concepts, its projection and its encoding, and are judged by their counts.
Each is scored on the given split, and on ten random splits of all the images with as many for training.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans

import levan
from levan import _core
from levan.codebook.encoding import encode
from levan.codebook.folders import read_folders
from levan.codebook.kernels import gram
from levan.codebook.matching import Linear
from levan.codebook.model import project
from levan.codebook.patches import working_image
from levan.codebook.protocols import given_folders, judge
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
    unused = Linear(own.classifiers.weights[:1], own.classifiers.scales[:1], own.classifiers.offsets[:1])
    return {name: replace(own, words=("",), classifiers=unused, centres=each[None]) for name, each in centres.items()}


def with_random_splits(experiment):
    random, classes, is_train = np.random.default_rng(0), experiment.targets.argmax(axis=1), experiment.rounds[0][0]
    rounds = []
    for _ in range(10):
        chosen = is_train.copy()
        for each in np.unique(classes):
            chosen[classes == each] = random.permutation(is_train[classes == each])
        rounds.append((chosen, ~chosen))
    return replace(experiment, rounds=rounds)


def main(codebook, words, train, test, count=500):
    concepts, given = levan.VisualConcepts.load(codebook), given_folders(Path(train), Path(test))
    shuffled = with_random_splits(given)

    def report(name, grams, is_read, weight):
        first, second = (judge(grams, each, is_read, weight=weight) for each in (given, shuffled))
        print(f"{name:24}{first['mean']:.1%}   {second['mean']:.1%} +- {second['deviation']:.1%}", flush=True)

    encoded = encode(concepts.codebook_, concepts.sampling(), given.images, None)
    grams = [gram(encoded.responses), gram(encoded.counts)]
    for name, weight in ("visual concepts", None), ("  classifiers alone", 1), ("  clusters alone", 0):
        report(name, grams, encoded.is_read, weight)
    for name, baseline in baselines(concepts, read_folders(Path(words)), int(count)).items():
        encoded = encode(baseline, concepts.sampling(), given.images, None)
        report(name, [gram(encoded.counts)] * 2, encoded.is_read, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
