"""A detector's average precision on boxed images, by the PASCAL VOC protocol."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from levan.arrays import Bools, Floats
from levan.datasets.precision import average_precision, match_boxes, precision_recall
from levan.datasets.reading import count_labels, read_dataset
from levan.datasets.samples import Sample, label_key
from levan.errors import InputError
from levan.runs.progress import track

if TYPE_CHECKING:
    from levan.dpm.detection.detector import Detector

logger = logging.getLogger(__name__)

THRESHOLD = -1.1


@dataclass(frozen=True, eq=False)
class LabelResult:
    """How the detections of one label fared.

    Attributes
    ----------
    scores, is_right : (n,)
        Every detection but those on difficult boxes.
    n_objects : int
        The boxes that there were to find.
    """

    scores: Floats = field(repr=False)
    is_right: Bools = field(repr=False)
    n_objects: int

    @property
    def ap(self) -> float:
        """VOC2007's 11-point average precision, from 0 to 1."""
        return average_precision(self.scores, self.is_right, self.n_objects, eleven_point=True)

    @property
    def ap_all_points(self) -> float:
        """The average precision of VOC2010 and later, from 0 to 1."""
        return average_precision(self.scores, self.is_right, self.n_objects)

    @property
    def recall(self) -> float:
        """The share of the objects that were found at any score."""
        return int(self.is_right.sum()) / self.n_objects

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Precision, recall, and the score at which they are reached."""
        return precision_recall(self.scores, self.is_right, self.n_objects)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result for each label, as `evaluation["horse"]`, and their means. Printing it gives a table.

    Attributes
    ----------
    skipped : tuple of str
        Why images were left out, along with their boxes.
    """

    labels: Mapping[str, LabelResult]
    overlap: float
    n_images: int
    skipped: tuple[str, ...] = ()

    def __getitem__(self, label: str) -> LabelResult:
        return self.labels[label]

    @property
    def ap(self) -> float:
        """The mean over labels of the 11-point average precision, from 0 to 1."""
        return float(np.mean([result.ap for result in self.labels.values()]))

    @property
    def ap_all_points(self) -> float:
        """The mean over labels of the all-point average precision, from 0 to 1."""
        return float(np.mean([result.ap_all_points for result in self.labels.values()]))

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values."""
        labels = {
            label: {name: getattr(result, name) for name in ("ap", "ap_all_points", "recall", "n_objects")}
            | {"n_detections": len(result.scores)}
            for label, result in self.labels.items()
        }
        means = {name: getattr(self, name) for name in ("ap", "ap_all_points", "overlap", "n_images")}
        return means | {"labels": labels, "skipped": list(self.skipped)}

    def plot(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Saves the precision-recall curves as a .png, .svg or .pdf file."""
        from levan.images.plots import save_precision_recall

        curves = {f"{label} (AP {100 * r.ap:.1f})": (r.curve()[1], r.curve()[0]) for label, r in self.labels.items()}
        save_precision_recall(curves, f"{self.n_images} images, overlap {self.overlap:g}", path, overwrite)

    def __repr__(self) -> str:
        width = max(5, *map(len, self.labels))
        lines = [f"{'label':{width}}  11-point AP  all-point AP  recall  objects"]
        for label, r in self.labels.items():
            figures = f"{100 * r.ap:13.1f}{100 * r.ap_all_points:14.1f}{100 * r.recall:8.1f}{r.n_objects:9}"
            lines.append(f"{label:{width}}{figures}")
        if len(self.labels) > 1:
            lines.append(f"{'mean':{width}}{100 * self.ap:13.1f}{100 * self.ap_all_points:14.1f}")
        return "\n".join(lines)


def evaluate(
    detector: "Detector",
    dataset: str | os.PathLike[str] | Iterable[Sample],
    split: str | None = None,
    *,
    overlap: float = 0.5,
    label: str | None = None,
    actions: bool = False,
    threshold: float = THRESHOLD,
    fast: bool = False,
    n_jobs: int | None = None,
) -> Evaluation:
    """Runs `detector` on boxed images and measures the average precision of each of its labels.

    Parameters
    ----------
    dataset
        A VOC, COCO, YOLO or CSV data set, or samples.
    split
        By default the test split, or else the validation split, or all of a data set that is not divided.
    overlap
        The intersection over union at which a detection is right.
    label
        The data set's name for what a one-label detector finds, if it differs.
    actions
        Use VOC's action task, where "jumping" is the box of each person who jumps.
    threshold
        Detections above this score are ranked. The default keeps nearly all recall.
    fast
        Detect with `fast=True`.
    """
    if not 0 < overlap <= 1:
        raise InputError(f"the overlap must be above 0 and at most 1, got {overlap}")
    if isinstance(dataset, str | os.PathLike):
        dataset = read_dataset(dataset, split, purpose="evaluate", actions=actions)
    elif split is not None:
        raise InputError("a split can be named only with the path of a data set")
    samples = list(dataset)
    if not all(isinstance(sample, Sample) for sample in samples):
        raise InputError("a data set must be a path or a list of levan.Sample")
    names = _names_to_score(detector.labels, label, samples)

    judged: dict[str, list[tuple[Floats, Bools, int]]] = {own: [] for own in names}
    skipped = []
    results = detector.detect_many([sample.image for sample in samples], threshold=threshold, fast=fast, n_jobs=n_jobs)
    for sample, found in zip(track(samples, "Evaluating"), results, strict=True):
        if found.error:
            logger.warning("skipped: %s", found.error)
            skipped.append(found.error)
            continue
        present = set(map(label_key, sample.labels))
        for own, name in names.items():
            mine = found.labels == own
            if label_key(name) not in present:  # as most labels are, so it pays to match nothing
                judged[own].append((found.scores[mine], np.zeros(np.count_nonzero(mine), bool), 0))
                continue
            truth = sample.only(name)
            right, counted = match_boxes(found.boxes[mine], truth.boxes, truth.difficult, overlap)
            judged[own].append((found.scores[mine][counted], right[counted], _count_objects(truth)))

    labels = {}
    for own, rows in judged.items():
        if n_objects := sum(row[2] for row in rows):
            scores, right = np.concatenate([row[0] for row in rows]), np.concatenate([row[1] for row in rows])
            labels[own] = LabelResult(scores, right, n_objects)
    if not labels:
        raise InputError(f"no image with a box to find could be read: {skipped[0]}")
    return Evaluation(labels, overlap, len(samples) - len(skipped), tuple(skipped))


def _count_objects(truth: Sample) -> int:
    return int((~truth.difficult & np.isfinite(truth.boxes).all(axis=1)).sum())


def _names_to_score(own_labels: Sequence[str], label: str | None, samples: Sequence[Sample]) -> dict[str, str]:
    """The data set's name for each of the detector's labels that it has boxes of."""
    names = {own: own for own in own_labels if label is None or label_key(own) == label_key(label)}
    if label is not None and not names:
        if len(own_labels) > 1:
            raise InputError(f"the detector has no label {label!r}: it has {', '.join(own_labels)}")
        names = {own_labels[0]: label}
    absent = [name for name in names.values() if not any(_count_objects(sample.only(name)) for sample in samples)]
    if len(absent) == len(names):
        present = ", ".join(sorted(count_labels(samples))[:40]) or "none"
        raise InputError(
            f"the data set has no box to find for {', '.join(absent)}, difficult ones aside. Its labels: {present}. "
            "If it uses another name, give that as the label"
        )
    if absent:
        logger.warning("not scored, as the data set has no box to find: %s", ", ".join(absent))
    return {own: name for own, name in names.items() if name not in absent}
