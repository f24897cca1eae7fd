"""The codebook paper's comparisons on VOC2007 classification (its table 1), from trainval to the test photos.

    python benchmarks/codebook_comparisons.py VOC_TRAINVAL VOC_TEST WORD_FOLDERS

It needs opencv-python-headless and scikit-image. Every method gets levan's one-against-the-rest SVMs, with C chosen by
cross-validation. The sizes are smaller than the paper's, so that one core is enough:

VQ      dense RootSIFT, 4,000 k-means words (the paper has 25,000), the chi-square map
FK      improved Fisher vectors (Perronnin, Sanchez and Mensink, 2010) of the same, with 64 Gaussians (256)
MCIL    multiple clustered instance learning (Xu, Zhu, Chang and Tu, 2012): 20 boosted classifiers for each word of
        WORD_FOLDERS (716 words), on the codebook's bags and projection, max-pooled over its spatial pyramid
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit
from skimage.feature import fisher_vector
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

import levan
from levan import _core
from levan.codebook.encoding import Sampling
from levan.codebook.evaluation import run_rounds
from levan.codebook.folders import read_folders
from levan.codebook.kernels import chi_square_map, gram
from levan.codebook.matching import MIDDLE
from levan.codebook.model import RADIUS, project
from levan.codebook.patches import patch_boxes, working_image
from levan.codebook.pool import describe_bag
from levan.codebook.protocols import annotated
from levan.datasets.precision import average_precision
from levan.images.loading import load_image

VQ_WORDS, GAUSSIANS, SIFT_DIMENSIONS = 4000, 64, 64
SIFT_SIDES, SIFT_STEP, SIFT_SIZE = (360, 240, 160), 6, 3  # a descriptor spans 18 pixels of each of these pictures
CLUSTERS, BOOSTING_ROUNDS, SOFTNESS = 20, 30, 20


def dense_sift(path):
    """RootSIFT descriptors, and their centres as fractions of the image."""
    descriptors, centres = [], []
    for side in SIFT_SIDES:
        grey = cv2.cvtColor(load_image(path, side), cv2.COLOR_RGB2GRAY)
        points = np.mgrid[8 : grey.shape[1] - 7 : SIFT_STEP, 8 : grey.shape[0] - 7 : SIFT_STEP].reshape(2, -1).T
        keypoints = [cv2.KeyPoint(x, y, SIFT_SIZE, 0) for x, y in points.tolist()]
        if keypoints:
            descriptors.append(cv2.SIFT_create(nOctaveLayers=1).compute(grey, keypoints)[1])
            centres.append(points / grey.shape[::-1])
    return np.sqrt(normalize(np.concatenate(descriptors), "l1")), np.concatenate(centres)


def voc_regions(centres):
    """Which points lie in the image, in each of its three stripes and in each of its quarters."""
    stripe, quarter = (3 * centres[:, 1]).astype(int), (2 * centres).astype(int) @ [1, 2]
    return [stripe >= 0, *(stripe == i for i in range(3)), *(quarter == i for i in range(4))]


def sift_features(images, train):
    """The bags of words, through the chi-square map, and the Fisher vectors."""
    random = np.random.default_rng(0)
    sample = np.concatenate([random.permutation(dense_sift(images[i])[0])[:300] for i in random.choice(train, 300)])
    pca = PCA(SIFT_DIMENSIONS, random_state=0).fit(sample)
    sample = pca.transform(sample)
    words = MiniBatchKMeans(VQ_WORDS, init="random", n_init=1, batch_size=20_000, max_iter=8, random_state=0).fit(
        sample
    )
    mixture = GaussianMixture(GAUSSIANS, covariance_type="diag", reg_covar=1e-4, max_iter=30, random_state=0)
    mixture.fit(sample[::2])
    counts = np.zeros((len(images), 8, VQ_WORDS), np.float32)
    fisher = np.zeros((len(images), 4, GAUSSIANS * (2 * SIFT_DIMENSIONS + 1)), np.float32)
    for row, path in enumerate(images):
        descriptors, centres = dense_sift(path)
        nearest, regions = words.predict(descriptors := pca.transform(descriptors)), voc_regions(centres)
        counts[row] = normalize([np.bincount(nearest[inside], minlength=VQ_WORDS) for inside in regions], "l1")
        for region, inside in enumerate(regions[:4]):
            if inside.any():
                fisher[row, region] = fisher_vector(descriptors[inside], mixture, improved=True)
    return chi_square_map(counts.reshape(len(images), -1)), fisher.reshape(len(images), -1)


def boost_clusters(points, bag_of, is_positive_bag):
    """MCIL for one word: a linear classifier for each cluster, as (CLUSTERS, dimensions + 1).

    A bag's probability is the generalised mean, a soft maximum, over its instances and the clusters. Each round adds to
    each classifier the weak one that best follows the gradient of the bags' log likelihood.
    """
    is_positive = is_positive_bag[bag_of]
    centres = KMeans(CLUSTERS, n_init=1, max_iter=10, random_state=0).fit(points[is_positive]).cluster_centers_
    points = np.c_[points, np.ones(len(points), np.float32)]
    weights = np.c_[0.3 * normalize(centres), np.full(CLUSTERS, -3)].astype(np.float32)
    bag_weights = np.where(is_positive_bag, 1 / is_positive_bag.sum(), 1 / (~is_positive_bag).sum())

    def likelihood(scores):
        """The weighted log likelihood, and its gradient in the scores."""
        chances = expit(scores).astype(float).clip(1e-9)
        powers = chances**SOFTNESS
        totals = np.bincount(bag_of, powers.sum(axis=1))
        bags = ((totals / (CLUSTERS * np.bincount(bag_of))) ** (1 / SOFTNESS)).clip(1e-9, 1 - 1e-9)
        pull = bag_weights * (is_positive_bag - bags) / (1 - bags) / totals
        value = bag_weights @ np.log(np.where(is_positive_bag, bags, 1 - bags))
        return value, (pull[bag_of, None] * powers * (1 - chances)).astype(np.float32)

    step, (value, gradient) = 0.3, likelihood(points @ weights.T)
    for _ in range(BOOSTING_ROUNDS):
        trial = weights + step * normalize(gradient.T @ points)
        if (result := likelihood(points @ trial.T))[0] > value:
            weights, (value, gradient) = trial, result
        else:
            step /= 2
    return weights


def mcil_features(images, words):
    projection, random = levan.VisualConcepts.load().codebook_.projection, np.random.default_rng(0)

    def projected(descriptors):
        return (project(projection, descriptors).astype(np.float32) - MIDDLE) / RADIUS

    bags, word_of = [], []
    for word, paths in read_folders(words).items():
        bags += [projected(describe_bag(working_image(path), 0, word, i)) for i, path in enumerate(paths)]
        word_of += [word] * len(paths)
    classifiers = []
    for word in dict.fromkeys(word_of):
        positives, others = (np.flatnonzero((np.array(word_of) == word) == is_word) for is_word in (True, False))
        chosen = np.r_[positives, random.permutation(others)[: 5 * len(positives)]]
        bag_of = np.repeat(np.arange(len(chosen)), [len(bags[i]) for i in chosen])
        points = np.concatenate([bags[i] for i in chosen])
        classifiers.append(boost_clusters(points, bag_of, np.arange(len(chosen)) < len(positives)))
    weights, rows = np.concatenate(classifiers), []
    for pixels in map(working_image, images):
        patches = np.concatenate(Sampling((64, 96, 160), 2).patches(pixels.shape))
        scores = projected(_core.describe_patches(pixels, patches)) @ weights[:, :-1].T + weights[:, -1]
        boxes = patch_boxes(pixels.shape, patches)
        cells = (2 * (boxes[:, :2] + boxes[:, 2:])).astype(int)
        regions = [cells // size @ [1, 4 // size] == i for size in (4, 2, 1) for i in range(16 // size**2)]
        pooled = np.array([expit(scores[inside].max(axis=0, initial=-np.inf)) for inside in regions])
        rows.append((pooled * np.repeat([1, 1 / 4, 1 / 16], [1, 4, 16])[:, None]).astype(np.float32).ravel())
    return chi_square_map(np.array(rows))


def main(trainval, test, words):
    experiment = annotated(Path(trainval), Path(test), None, None)
    images, targets = np.array(experiment.images), experiment.targets
    is_train, is_test = experiment.rounds[0]

    def alone(name, features):
        grams, is_read = {"extra": gram(features, is_mapped=False)}, np.ones(len(images), bool)
        print(f"{name:8}{100 * run_rounds(grams, experiment, is_read, extra_weight=1).mean:.1f}", flush=True)

    def with_concepts(name, features):
        model = levan.VisualConceptClassifier().fit(images[is_train], targets[is_train] > 0, extra=features[is_train])
        columns = zip(model.decision_function(images[is_test], features[is_test]).T, targets[is_test].T, strict=True)
        aps = [average_precision(scores[y != 0], y[y != 0] > 0, eleven_point=True) for scores, y in columns]
        print(f"{name + '+VC':8}{100 * np.mean(aps):.1f}  extra_weight {model.extra_weight_}", flush=True)

    counts, fisher = sift_features(images, np.flatnonzero(is_train))
    alone("FK", fisher)
    alone("VQ", counts)
    alone("MCIL", mcil_features(images, Path(words)))
    with_concepts("FK", fisher)
    with_concepts("VQ", counts)


if __name__ == "__main__":
    main(*sys.argv[1:])
