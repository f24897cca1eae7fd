"""Makes the detectors that ship in the package: `python -m levan.supervised.bundle VOC2007 [CLASS ...]`."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from levan.datasets.reading import read_dataset
from levan.datasets.samples import Sample
from levan.dpm.detection import cascade_statistics
from levan.dpm.detection.cascade import STATISTICS
from levan.dpm.detection.detector import Detector, load
from levan.dpm.model import Model
from levan.dpm.training.calibration import LEAST_SCORE, Outcomes, calibrated, judged
from levan.dpm.training.context import with_context
from levan.features import whitening
from levan.features.kinds import KINDS
from levan.images.identity import photo_ids
from levan.parallel.threads import one_blas_thread
from levan.runs.progress import show_progress, track
from levan.supervised.training import train
from levan.supervised.training_set import read_sizes, training_set

CREDIT = "PASCAL VOC2007 trainval (Everingham, Van Gool, Williams, Winn and Zisserman)"
# A model flatters the photos that it was trained on. In others, right detections score this much lower and false alarms
# this much higher, and context is this much too hopeful: see "Confidences" in docs/figures.md.
HIT_DROP, FALSE_ALARM_RISE, CONTEXT_DROP = 0.32, 0.08, 0.1


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Retrain the bundled detectors on VOC2007 trainval.")
    parser.add_argument("dataset", type=Path, help="the VOC2007 folder")
    parser.add_argument("classes", nargs="*", help="all 20 by default")
    parser.add_argument("--out", type=Path, default=Path("bundled"), help="the folder to write in (bundled)")
    parser.add_argument("--features", choices=KINDS, default="hog", help="the deep ones belong in bundled/deep")
    parser.add_argument("--recalibrate", action="store_true", help="keep the weights; fit confidences and context")
    parser.add_argument("--statistics", action="store_true", help="also measure the statistics that ship again")
    parser.add_argument("--jobs", type=int, help="threads")
    arguments = parser.parse_args(argv)
    if arguments.features != "hog" and (arguments.recalibrate or arguments.statistics):
        parser.error("--recalibrate and --statistics are for HOG detectors")
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    samples = read_dataset(arguments.dataset, "trainval")
    with show_progress():
        if arguments.recalibrate:
            models = recalibrate(load(arguments.classes or "voc"), samples, arguments.jobs)
        else:
            labels = arguments.classes or None
            models = list(train(samples, label=labels, features=arguments.features, n_jobs=arguments.jobs).models)
    for model in models:
        credited = replace(model, provenance={**model.provenance, "data set": CREDIT})
        Detector([credited]).save(arguments.out / f"{model.label}.levan")
    if arguments.statistics:
        photos = [sample.image for sample in read_dataset(arguments.dataset, "train")]
        whitening.write_statistics(photos[:1000], arguments.out / whitening.STATISTICS.name)
        cascade_statistics.write_statistics(Detector(models).components, photos[::40], arguments.out / STATISTICS.name)


def recalibrate(detector: Detector, samples: Sequence[Sample], n_jobs: int | None = None) -> list[Model]:
    """The detector's models with new confidences and contexts, from one fast scan of the photos that trained them."""
    sizes = read_sizes(samples)
    sets = [training_set(samples, sizes, model.label) for model in detector.models]
    images = [photo.image for photo in sets[0].photos]
    by_label: list[list[Outcomes]] = [[] for _ in sets]
    results = detector.detect_many(images, threshold=LEAST_SCORE, fast=True, n_jobs=n_jobs)
    for index, found in enumerate(track(results, "Detecting", len(images))):
        if found.error:
            continue
        for data, by_photo in zip(sets, by_label, strict=True):
            photo = data.photos[index]
            by_photo.append(judged(found[found.labels == data.label], photo, photo.boxes, index))
    outcomes = [_as_if_unseen(Outcomes.joined(by_photo)) for by_photo in by_label]
    ids = photo_ids(images, n_jobs)
    with one_blas_thread():
        models = [replace(model, training_photos=ids) for model in map(calibrated, detector.models, outcomes)]
        return [*map(_with_lower_context, with_context(models, outcomes))] if len(models) > 1 else models


def _as_if_unseen(outcomes: Outcomes) -> Outcomes:
    """Right detections that fall below the least score of a false alarm go, or they would be alone there."""
    scores = outcomes.scores + np.where(outcomes.is_right, -HIT_DROP, FALSE_ALARM_RISE)
    return replace(outcomes, scores=scores).select(scores > LEAST_SCORE + FALSE_ALARM_RISE)


def _with_lower_context(model: Model) -> Model:
    assert model.context
    *weights, offset = model.context.weights
    return replace(model, context=replace(model.context, weights=(*weights, offset - CONTEXT_DROP)))


if __name__ == "__main__":
    main()
