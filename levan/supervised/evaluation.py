"""Measures a detector, or detections that were saved, by the protocol of PASCAL VOC or of COCO."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from levan.arrays import Bools
from levan.datasets.reading import count_labels, read_selection
from levan.datasets.recognition import COCO
from levan.datasets.samples import Sample, label_key
from levan.datasets.saved import read_saved
from levan.datasets.selection import Selection
from levan.datasets.sources import NoAnnotationsError
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.dpm.model import Model
from levan.errors import InputError
from levan.images.boxes import as_boxes
from levan.images.identity import photo_ids
from levan.images.listing import list_images
from levan.images.loading import image_name
from levan.runs.progress import track
from levan.supervised.judging import Candidates, Truth, judge
from levan.supervised.scores import Evaluation

logger = logging.getLogger(__name__)

THRESHOLD = -1.1
METRICS = "voc", "coco"
# Knowing a training photo takes a second decoding, so of a large data set only an even sample is looked at.
CHECKED_PIXELS, LEAST_CHECKED = 60e6, 20
_ROUNDING = 2e-6  # of a score, on its way to a confidence and back

PathLike = str | os.PathLike[str]


class Boxed(NamedTuple):
    """A data set that has been read: its samples, and the files that they came from if any."""

    samples: list[Sample]
    selection: Selection | None = None


def evaluate(
    detector: Detector | PathLike | Sequence[Detections],
    dataset: PathLike | Iterable[Sample] | Boxed,
    split: str | None = None,
    *,
    metric: str = "voc",
    overlap: float = 0.5,
    label: str | None = None,
    actions: bool = False,
    threshold: float | None = None,
    min_size: float | None = None,
    fast: bool = False,
    context: bool = False,
    n_jobs: int | None = None,
) -> Evaluation:
    """Measures the average precision of each of a detector's labels, and tells its errors apart.

    Parameters
    ----------
    detector
        A detector; or a file or folder of saved detections; or a `Detections` for each sample.
    dataset
        A data set in any format that `read_dataset` reads, or samples. In a folder of images with no boxes, detections
        are only counted.
    split
        By default the test split, or else the validation split, or all of a data set that is not divided.
    metric
        "voc" makes `ap` VOC2007's 11-point figure, and "coco" the mean over overlaps from 0.5 to 0.95.
    overlap
        The intersection over union at which a detection is right, for all but COCO's figures.
    label
        The data set's name for what a one-label detector finds, if it differs; or the one of several labels to score.
    actions
        Use VOC's action task, where "jumping" is the box of each person who jumps.
    threshold
        Detections above this score are ranked: by default -1.1, which keeps nearly all recall, or all that were saved.
        One above the model's default also takes its place for precision and recall.
    min_size, fast, context
        As for `Detector.detect`.
    """
    if metric not in METRICS:
        raise InputError(f"the metric must be {' or '.join(METRICS)}, got {metric!r}")
    if not 0 < overlap <= 1:
        raise InputError(f"the overlap must be above 0 and at most 1, got {overlap}")
    samples, selection = dataset if isinstance(dataset, Boxed) else read_boxed(dataset, split, actions)
    if metric == "coco" and selection and selection.formats == [COCO]:
        samples = _as_pycocotools_reads(samples, selection)

    if is_saved := not hasattr(detector, "detect_many"):
        own_labels, results = _saved_results(detector, samples, selection)
        models: Sequence[Model] = ()
    else:
        live: Any = detector
        own_labels, models = live.labels, getattr(live, "models", ())
        threshold = THRESHOLD if threshold is None else threshold
        keywords = {"threshold": threshold, "min_size": min_size, "fast": fast, "context": context, "n_jobs": n_jobs}
        results = live.detect_many([sample.image for sample in samples], **keywords)
    names = _names_to_score(own_labels, label, samples)

    start = time.perf_counter()
    read = _collect(samples, results, _DefaultThresholds(models))
    seconds = None if is_saved else time.perf_counter() - start
    if read.skipped and any(len(sample.boxes) for sample in samples) and not read.has_objects(names):
        raise InputError(f"no image with a box to find could be read: {read.skipped[0]}")

    truth = Truth(read.samples)
    least = -np.inf if threshold is None else threshold
    labels = {own: judge(read.of(own, least), truth, name, overlap, metric == "coco") for own, name in names.items()}
    labels = {own: result for own, result in labels.items() if result.n_objects} or labels
    trained_share = _trained_share([model for model in models if model.label in labels], read, n_jobs)
    return Evaluation(labels, overlap, len(read.samples), tuple(read.skipped), metric, trained_share, seconds)


def read_boxed(dataset: PathLike | Iterable[Sample], split: str | None, actions: bool) -> Boxed:
    """The samples to evaluate on. A folder with no annotations gives its images."""
    if not isinstance(dataset, str | os.PathLike):
        if split is not None:
            raise InputError("a split can be named only with the path of a data set")
        samples = list(dataset)
        if not samples or not all(isinstance(sample, Sample) for sample in samples):
            raise InputError("a data set must be a path or a list of levan.Sample")
        return Boxed(samples)
    try:
        return Boxed(*read_selection(dataset, split, "evaluate", actions))
    except NoAnnotationsError:
        if split or actions or not Path(dataset).is_dir() or not (images := list_images(dataset)):
            raise
        logger.info("Found no annotations in %s, so the detections in its %d images are counted", dataset, len(images))
        return Boxed([Sample(image) for image in images])


def _as_pycocotools_reads(samples: list[Sample], selection: Selection) -> list[Sample]:
    """It heeds no flag but `iscrowd`, and ranks equal scores by the ids of their images."""
    ids = {image: entries[0].id for image, entries in selection.annotations.items()}
    are_numbers = all(each.isdecimal() for each in ids.values())
    keys = [ids[sample.image].zfill(30 * are_numbers) for sample in samples]  # type: ignore[index]
    return [replace(samples[index], difficult=samples[index].crowd) for index in np.argsort(keys, kind="stable")]


def _saved_results(
    saved: Any, samples: list[Sample], selection: Selection | None
) -> tuple[list[str], list[Detections]]:
    """The labels that were looked for, and the detections in each sample."""
    if isinstance(saved, str | os.PathLike):
        found = read_saved(Path(saved), samples, selection)
        results = [
            Detections(
                as_boxes([shape.points for shape in shapes or ()]),
                np.array([shape.score for shape in shapes or ()]),
                np.array([shape.label for shape in shapes or ()], str),
                source=sample.image,
                error=f"{image_name(sample.image)} was skipped when {saved} was written" if shapes is None else None,
            )
            for sample, shapes in zip(samples, found.boxes, strict=True)
        ]
        return found.labels, results
    results = list(saved) if isinstance(saved, Iterable) else []
    if len(results) != len(samples) or not all(isinstance(each, Detections) for each in results):
        raise InputError(f"expected a detector, a path, or a levan.Detections for each of the {len(samples)} images")
    return list(dict.fromkeys(label for each in results for label in (*each.classes, *each.labels.tolist()))), results


class _DefaultThresholds:
    """Tells which detections `detect` would give by default; with no models, all.

    A default threshold rises for some windows just as their confidence falls, so it is one confidence for a model.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self._owners = [model for model in models for _ in model.components]
        self._thresholds = np.array([model.threshold for model in self._owners], np.float32)

    def passed(self, found: Detections) -> Bools:
        if not self._owners:
            return np.ones(len(found), bool)
        passed = np.asarray(found.scores > self._thresholds[found.components])
        for row in np.flatnonzero(passed & ~np.isnan(found.confidences)):
            model = self._owners[found.components[row]]
            passed[row] = model.score_at(float(found.confidences[row])) > model.threshold - _ROUNDING
        return passed


class _Collected(NamedTuple):
    """The samples that could be read, with all their detections."""

    samples: list[Sample]
    skipped: list[str]
    n_pixels: int
    candidates: Candidates
    labels: Any

    def of(self, label: str, threshold: float) -> Candidates:
        return self.candidates.rows((self.labels == label) & (self.candidates.scores > threshold))

    def has_objects(self, names: dict[str, str]) -> bool:
        return any(sample.only(name).is_object.any() for name in names.values() for sample in self.samples)


def _collect(samples: list[Sample], results: Iterable[Detections], defaults: _DefaultThresholds) -> _Collected:
    read: list[Sample] = []
    skipped, columns, n_pixels = [], [], 0
    for sample, found in zip(track(samples, "Evaluating"), results, strict=True):
        if found.error:
            logger.warning("skipped: %s", found.error)
            skipped.append(found.error)
            continue
        columns.append(
            (np.full(len(found), len(read)), found.boxes, found.scores, defaults.passed(found), found.labels)
        )
        read.append(sample)
        n_pixels += found.image_size[0] * found.image_size[1]
    if not read:
        raise InputError(f"none of the images could be read: {skipped[0]}")
    *candidates, labels = map(np.concatenate, zip(*columns, strict=True))
    return _Collected(read, skipped, n_pixels, Candidates(*candidates), labels)


def _trained_share(models: Sequence[Model], read: _Collected, n_jobs: int | None) -> float:
    """The share of the images that any of the models was trained on, which is logged if there is any."""
    known = [model.training_photos for model in models if len(model.training_photos)]
    if not known:
        return 0.0
    count = min(len(read.samples), max(LEAST_CHECKED, int(len(read.samples) * CHECKED_PIXELS / max(read.n_pixels, 1))))
    checked = np.linspace(0, len(read.samples) - 1, count).astype(int)
    ids = photo_ids((read.samples[index].image for index in checked), n_jobs)
    if n_seen := int(np.isin(ids, np.concatenate(known)).sum()):
        among = f"the {count} images" + " that were checked" * (count < len(read.samples))
        logger.warning("the detector was trained on %d of %s, so it scores better here than on new ones", n_seen, among)
    return n_seen / count


def _names_to_score(own_labels: Sequence[str], label: str | None, samples: Sequence[Sample]) -> dict[str, str]:
    """The data set's name for each of the detector's labels that it has boxes of; for all, if it has no box at all."""
    names = {own: own for own in own_labels if label is None or label_key(own) == label_key(label)}
    if label is not None and not names:
        if len(own_labels) != 1:
            raise InputError(f"the detector has no label {label!r}: it has {', '.join(own_labels)}")
        names = {own_labels[0]: label}
    if not names:
        raise InputError("there is nothing to score: neither the detections nor the images have any label")
    if not any(len(sample.boxes) for sample in samples):
        return names
    findable = set(map(label_key, _object_labels(samples)))
    absent = [name for name in names.values() if label_key(name) not in findable]
    if len(absent) == len(names):
        present = ", ".join(sorted(count_labels(samples))[:40])
        raise InputError(
            f"the data set has no box to find for {', '.join(absent)}, difficult ones aside. Its labels: {present}. "
            "If it uses another name, give that as the label"
        )
    if absent:
        logger.warning("not scored, as the data set has no box to find: %s", ", ".join(absent))
    return {own: name for own, name in names.items() if name not in absent}


def _object_labels(samples: Iterable[Sample]) -> Iterator[str]:
    for sample in samples:
        yield from (label for label, counts in zip(sample.labels, sample.is_object.tolist(), strict=True) if counts)
