"""The accuracy of learning with no boxes on HOG, what its steps contribute, and how well the verdict foretells it.

    python benchmarks/learning_accuracy.py DATA RUNS [VARIANT...]

DATA has `phrases/CONCEPT`, `without/CONCEPT` and `voc-trainval`. Variants share the stages that they have in common.

AP is over all recalls, with the fast scan, on a fixed sample of VOC2007's val photos: up to 170 with the concept, and
those without it among 450 others. A false alarm in the latter is weighted to stand for all such photos.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import levan
from levan.datasets.precision import match_boxes
from levan.webly.recipe import Discovery, Pooling, Recipe, Training

CONCEPTS = "car", "horse", "dog", "boat", "bus", "chair", "cow", "pottedplant"
N_WITH, N_OTHERS = 170, 450
VARIANTS = {
    "default": Recipe(),
    "no-close-ups-or-stretching": Recipe(
        training=Training(close_ups=0, photos_per_round=50, stretch=0, positive_weight=2)
    ),
    "no-size-prior": Recipe(training=Training(size_prior=0)),
    "no-salient-components": Recipe(training=Training(salient_components=0)),
    "no-bias-calibration": Recipe(training=Training(bias_calibration=0)),
    "no-parts": Recipe(training=Training(parts=0)),
    "no-tightening-pruning-or-pooling": Recipe(
        Discovery(tighten=False, min_precision=0), Pooling(tighten=False, min_prominence=-99, rounds=0)
    ),
}


def weighted_sample(samples, concept):
    """Pairs of a photo and its weight."""
    photos = [each.only(concept) for each in samples]
    n_present = sum(len(each.boxes) > 0 for each in photos)
    present = [each for each in photos if len(each.boxes)][:N_WITH]
    absent = [each for each in photos[:N_OTHERS] if not len(each.boxes)]
    weight = ((len(photos) - n_present) / len(absent)) / (n_present / len(present))
    return [(each, 1) for each in present] + [(each, weight) for each in absent]


def average_precision(detector, photos):
    judged = []
    results = detector.detect_many([photo.image for photo, _ in photos], threshold=-1, max_detections=30, fast=True)
    for (photo, weight), found in zip(photos, results, strict=True):
        right, counted = match_boxes(found.boxes, photo.boxes, photo.difficult)
        judged += [(score, hit, weight) for score, hit in zip(found.scores[counted], right[counted], strict=True)]
    _, hits, weights = np.array(sorted(judged, key=lambda row: -row[0])).T
    precision = np.maximum.accumulate((hits.cumsum() / weights.cumsum())[::-1])[::-1]
    return 100 * precision @ hits / sum((~photo.difficult).sum() for photo, _ in photos)


def main(data, runs, *names):
    samples = levan.read_dataset(Path(data, "voc-trainval"), "val")
    samples = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
    for name in names or VARIANTS:
        precisions, scores = [], []
        for concept in CONCEPTS:
            folders = {"images": Path(data, "phrases", concept), "background": Path(data, "without", concept)}
            detector = levan.learn(concept, **folders, out=Path(runs, concept), recipe=VARIANTS[name])
            verdict = levan.read_run(Path(runs, concept)).verdict
            precisions.append(average_precision(detector, weighted_sample(samples, concept)))
            scores.append(verdict.score)
            print(f"{name}, {concept}: AP {precisions[-1]:.1f}; {verdict.grade}, {100 * verdict.score:.0f}", flush=True)
        print(f"{name}: mean AP {np.mean(precisions):.1f}; Spearman {spearmanr(precisions, scores).statistic:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
