"""The codebook's stages beside their peers, in CPU time on one thread, on the shared photos.

    python benchmarks/codebook_speed.py [descriptors] [encoding] [svm] [misvm]

`descriptors` needs scikit-image. LIBLINEAR is scikit-learn's LinearSVC with the hinge loss, at scikit-learn's tolerance
and at LIBLINEAR's own. Both sides get the same float64 rows, and their time includes any conversion.
"""

import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import levan
from levan import _core
from levan.codebook.bags import choose_patches
from levan.codebook.folders import read_folders
from levan.codebook.matching import QuantisedLinear
from levan.codebook.patches import patch_boxes, working_image
from levan.codebook.pool import describe_bag
from levan.images.listing import list_images

DATA = Path(__file__).resolve().parents[2] / "shared/data"
PHOTOS = list_images(DATA / "background")[:30]
TOLERANCES = (1e-4, 0.1)


def timed(function, *arguments, runs=3):
    """The least time of a few runs, and the result."""
    times = []
    for _ in range(runs):
        started, result = time.process_time(), function(*arguments)
        times.append(time.process_time() - started)
    return min(times), result


def descriptors():
    from skimage.color import rgb2lab
    from skimage.feature import hog, local_binary_pattern

    def theirs(patch):
        grey, lab = np.asarray(patch.convert("L")), rgb2lab(np.asarray(patch))
        colours = [np.histogram(lab[..., i], 32, span)[0] for i, span in enumerate([(0, 100), (-80, 80), (-80, 80)])]
        patterns = np.bincount(local_binary_pattern(grey, 8, 1).astype(int).ravel(), minlength=256)
        return np.concatenate([hog(grey, 9, (8, 8), (2, 2)), patterns, *colours])

    sampling, times = levan.VisualConcepts().sampling(), []
    for pixels in map(working_image, PHOTOS):
        bag, dense = choose_patches(pixels, np.random.default_rng(0)), np.concatenate(sampling.patches(pixels.shape))
        boxes = patch_boxes(pixels.shape, bag[::30]) * (pixels.shape[1::-1] * 2)
        crops = [Image.fromarray(pixels).resize((64, 64), box=tuple(box)) for box in boxes]
        jobs = (pixels, dense), (pixels, bag), (np.asarray(crops[0]), np.array([[64, 0, 0]], np.int32))
        ours = [timed(_core.describe_patches, *job)[0] / len(job[1]) for job in jobs]
        times.append([np.mean([timed(theirs, crop)[0] for crop in crops]), *ours])
    peer, *ours = np.mean(times, axis=0)
    print(f"scikit-image: {1e3 * peer:.2f} ms a patch")
    for name, seconds in zip(["dense patches", "a bag's patches", "a lone 64 px patch"], ours, strict=True):
        print(f"{name}: {1e6 * seconds:.1f} us a patch, {peer / seconds:.0f}x")


def encoding():
    """The bundled codebook, then its words repeated up to the paper's 716. The work does not depend on the values."""
    concepts = levan.VisualConcepts.load().set_params(n_jobs=1)
    own = concepts.codebook_
    patches = sum(len(each) for path in PHOTOS for each in concepts.sampling().patches(working_image(path).shape))
    for count in len(own.words), 716:
        rows = np.arange(count) % len(own.words)
        classifiers = QuantisedLinear(
            own.classifiers.weights[rows], own.classifiers.scales[rows], own.classifiers.offsets[rows]
        )
        concepts.codebook_ = replace(
            own, words=tuple(map(str, range(count))), classifiers=classifiers, centres=own.centres[rows]
        )
        seconds = timed(concepts.transform, PHOTOS)[0]
        each = f"{1e3 * seconds / len(PHOTOS):.0f} ms a file, {1e3 * seconds / patches:.3f} ms a patch"
        print(f"{concepts.codebook_.n_concepts} concepts, {patches // len(PHOTOS)} patches: {each}")


def word_bags():
    """200 bags, the first 33 of one word. Their bytes are scaled to at most 1, and moved off their grid."""
    groups, random = read_folders(DATA / "words"), np.random.default_rng(0)
    paths = groups.pop("zebra")[:33] + [own[i] for i in range(8) for own in groups.values()][:167]
    bags = [describe_bag(working_image(path), 0, "", 0) for path in paths]
    return [(bag + random.random(bag.shape)) / 128 for bag in bags], (np.arange(200) < 33).astype(int)


def objective(model, X, y, C):
    weights = np.r_[model.coef_[0], model.intercept_]
    return weights @ weights / 2 + C * (1 - (2 * y - 1) * (X @ weights[:-1] + weights[-1])).clip(0).sum()


def svm():
    bags, labels = word_bags()
    X, y = np.concatenate(bags), np.repeat(labels, list(map(len, bags)))
    for C in 0.01, 1:
        seconds, ours = timed(levan.LinearSVM(C).fit, X, y)
        single = timed(levan.LinearSVM(C).fit, X.astype(np.float32), y)[0]
        print(f"{X.shape}, C={C}: LinearSVM {seconds:.2f} s ({single:.2f} s from float32)")
        for tol in TOLERANCES:
            peer, theirs = timed(LinearSVC(C=C, loss="hinge", tol=tol, random_state=0).fit, X, y, runs=1)
            ratio = objective(ours, X, y, C) / objective(theirs, X, y, C)
            print(f"  LIBLINEAR, tol={tol}: {peer:.1f} s, {peer / seconds:.1f}x; ours / their objective {ratio:.4f}")


def liblinear_loop(bags, labels, C, tol):
    X, sizes = np.concatenate(bags), list(map(len, bags))
    y = np.repeat(labels, sizes)
    for _ in range(5):
        scores = LinearSVC(C=C, loss="hinge", tol=tol, random_state=0).fit(X, y).decision_function(X)
        split = np.split(scores, np.cumsum(sizes)[:-1])
        before, y = (
            y,
            np.concatenate([label * ((s > 0) | (s == s.max())) for s, label in zip(split, labels, strict=True)]),
        )
        if np.array_equal(before, y):
            break
    return y


def misvm():
    bags, labels = word_bags()
    for C in 0.01, 1:
        seconds, ours = timed(levan.MiSVM(C).fit, bags, labels)
        print(f"{sum(map(len, bags))} instances, C={C}: MiSVM {seconds:.2f} s, {ours.n_rounds_} rounds")
        for tol in TOLERANCES:
            peer, theirs = timed(liblinear_loop, bags, labels, C, tol, runs=1)
            agreed = np.mean((np.concatenate(ours.instance_labels_) == theirs)[: sum(map(len, bags[:33]))])
            print(f"  LIBLINEAR, tol={tol}: {peer:.1f} s, {peer / seconds:.1f}x; {agreed:.1%} of latent labels agree")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (descriptors, encoding, svm, misvm)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in sys.argv[1:] or jobs:
            jobs[name]()
