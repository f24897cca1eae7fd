"""The results of an evaluation: figures for each label, and every detection with its image, box and outcome."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from levan.arrays import Bools, Floats, Ints
from levan.datasets.precision import average_precision, precision_recall
from levan.datasets.samples import Sample
from levan.errors import InputError
from levan.images.loading import ImageLike


class Outcome(StrEnum):
    """What a detection turned out to be. The kinds of error follow Hoiem, Chodpathumwan and Dai, ECCV 2012."""

    RIGHT = "right"
    LOCALISATION = "localisation"
    CONFUSION = "confusion"
    DUPLICATE = "duplicate"
    BACKGROUND = "background"
    UNJUDGED = "unjudged"


OUTCOMES = tuple(Outcome)
ERRORS = Outcome.LOCALISATION, Outcome.CONFUSION, Outcome.DUPLICATE, Outcome.BACKGROUND

Corners = tuple[float, ...]


class RankedDetection(NamedTuple):
    """A detection and its outcome. `truth` and `true_label` belong to the object that explains it."""

    image: ImageLike
    box: Corners
    score: float
    outcome: Outcome
    is_shown: bool
    truth: Corners | None
    true_label: str | None


class Miss(NamedTuple):
    """An object that is not found at the default threshold. `score` is that of a lower detection of it, if any."""

    image: ImageLike
    box: Corners
    score: float | None


@dataclass(frozen=True, eq=False, repr=False)
class LabelResult:
    """How the detections of one label fared. The arrays hold them best first, less those on difficult boxes.

    Attributes
    ----------
    scores, boxes : (n,), (n, 4)
    outcome_ids : (n,)
        Indices into `OUTCOMES`.
    is_shown : (n,)
        Whether `detect` gives it by default. Saved detections all are.
    image_ids, object_ids : (n,)
        Indices into `samples`, and into that sample's boxes or -1.
    objects : (n_objects, 2)
        The same two indices for each box that there was to find.
    coco
        COCO's twelve figures, if that was the metric.
    """

    scores: Floats
    boxes: Floats
    outcome_ids: Ints
    is_shown: Bools
    image_ids: Ints
    object_ids: Ints
    objects: Ints
    samples: Sequence[Sample]
    coco: Mapping[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<LabelResult: AP {_percent(self.ap)}, {self.n_objects} objects, {len(self.scores)} detections>"

    @property
    def n_objects(self) -> int:
        return len(self.objects)

    @property
    def is_right(self) -> Bools:
        return self.has(Outcome.RIGHT)

    @property
    def ap(self) -> float:
        """From 0 to 1: VOC2007's 11-point average precision, or COCO's mean over overlaps. NaN with no objects."""
        return self.coco["ap"] if self.coco else self.ap_without(None)

    @property
    def ap_all_points(self) -> float:
        """The average precision of VOC2010 and later, from 0 to 1."""
        return average_precision(self.scores, self.is_right, self.n_objects) if self.n_objects else math.nan

    @property
    def recall(self) -> float:
        """The share of the objects that were found at any score."""
        return _share(self.is_right.sum(), self.n_objects)

    @property
    def default_precision(self) -> float:
        """The share of the detections at the default threshold that are right; NaN if there are none."""
        return _share(self.is_right[self.is_shown].sum(), self.is_shown.sum()) if self.n_objects else math.nan

    @property
    def default_recall(self) -> float:
        """The share of the objects that are found at the default threshold."""
        return _share(self.is_right[self.is_shown].sum(), self.n_objects)

    @property
    def errors(self) -> dict[str, int]:
        """How many detections at the default threshold are errors of each kind."""
        return {str(kind): int(self.has(kind)[self.is_shown].sum()) for kind in ERRORS}

    @property
    def image_share(self) -> float:
        """The share of the images that have a detection at the default threshold."""
        return _share(len(np.unique(self.image_ids[self.is_shown])), len(self.samples))

    @property
    def detections_per_image(self) -> float:
        """At the default threshold."""
        return _share(self.is_shown.sum(), len(self.samples))

    def has(self, outcome: str) -> Bools:
        """Which detections have this outcome."""
        if outcome not in OUTCOMES:
            raise InputError(f"an outcome is one of {', '.join(OUTCOMES)}, got {outcome!r}")
        return np.asarray(self.outcome_ids == OUTCOMES.index(Outcome(outcome)))

    def ap_without(self, error: str | None) -> float:
        """The 11-point average precision if no error of this kind had been made."""
        kept = ~self.has(error) if error else slice(None)
        scores, is_right = self.scores[kept], self.is_right[kept]
        return average_precision(scores, is_right, self.n_objects, eleven_point=True) if self.n_objects else math.nan

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Precision, recall, and the score at which they are reached."""
        return precision_recall(self.scores, self.is_right, self.n_objects)

    def detections(self, outcome: str | None = None, most: int | None = None) -> list[RankedDetection]:
        """The detections, best first: all of them, or those with one outcome, such as "background"."""
        rows = np.flatnonzero(self.has(outcome)) if outcome else np.arange(len(self.scores))
        return [self._detection(row) for row in rows[:most]]

    def misses(self) -> list[Miss]:
        """The objects that the default threshold misses, in the order of the images."""
        rows = np.flatnonzero(self.is_right)
        finder = {(self.image_ids[row], self.object_ids[row]): row for row in rows}
        misses = []
        for image_id, object_id in self.objects:
            if (row := finder.get((image_id, object_id))) is None or not self.is_shown[row]:
                sample, score = self.samples[image_id], None if row is None else float(self.scores[row])
                misses.append(Miss(sample.image, tuple(sample.boxes[object_id].tolist()), score))
        return misses

    def _detection(self, row: np.intp) -> RankedDetection:
        sample, index = self.samples[self.image_ids[row]], self.object_ids[row]
        truth = (tuple(sample.boxes[index].tolist()), sample.labels[index]) if index >= 0 else (None, None)
        box, outcome = tuple(self.boxes[row].tolist()), OUTCOMES[self.outcome_ids[row]]
        return RankedDetection(sample.image, box, float(self.scores[row]), outcome, bool(self.is_shown[row]), *truth)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result for each label, as `evaluation["horse"]`, and their means. Printing it gives a table.

    Attributes
    ----------
    skipped : tuple of str
        Why images were left out, along with their boxes.
    trained_share
        The share of the images that the detector was trained on, as far as it records them.
    seconds
        How long it took to decode and search the images; None for saved detections.
    """

    labels: Mapping[str, LabelResult]
    overlap: float
    n_images: int
    skipped: tuple[str, ...] = ()
    metric: str = "voc"
    trained_share: float = 0.0
    seconds: float | None = None

    def __getitem__(self, label: str) -> LabelResult:
        return self.labels[label]

    @property
    def has_boxes(self) -> bool:
        """False for images with no boxes, where detections are only counted."""
        return any(result.n_objects for result in self.labels.values())

    @property
    def ap(self) -> float:
        """The mean over labels of the 11-point average precision, or of COCO's, from 0 to 1."""
        return self.mean("ap")

    @property
    def ap_all_points(self) -> float:
        """The mean over labels of the all-point average precision, from 0 to 1."""
        return self.mean("ap_all_points")

    @property
    def coco(self) -> dict[str, float]:
        """COCO's twelve figures in the order of pycocotools, if that was the metric. NaN for a size with no objects."""
        each = [result.coco for result in self.labels.values()]
        return {name: _mean(figures[name] for figures in each) for name in each[0]}

    def mean(self, figure: str) -> float:
        """The mean of a figure such as "default_recall" over the labels that have it."""
        return _mean(getattr(result, figure) for result in self.labels.values())

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values, with None for those that are not defined."""
        means = "ap", "ap_all_points", "default_precision", "default_recall"
        own = *means, "recall", "n_objects", "errors", "image_share", "detections_per_image"
        labels = {
            label: {name: getattr(result, name) for name in own}
            | {"n_detections": len(result.scores)}
            | ({"coco": dict(result.coco)} if result.coco else {})
            for label, result in self.labels.items()
        }
        values: dict[str, Any] = {name: self.mean(name) for name in means}
        values |= {name: getattr(self, name) for name in ("metric", "overlap", "n_images", "trained_share")}
        values |= {"coco": self.coco} if self.coco else {}
        return _without_nan(values | {"labels": labels, "skipped": list(self.skipped)})

    def plot(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Image.Image:
        """A picture of the precision-recall curves, with a dot at each default threshold.

        With a `path` ending in .png, .svg or .pdf, it is also saved there.
        """
        from levan.images.plots import Curve, precision_recall_plot

        if not self.has_boxes:
            raise InputError("precision and recall need boxes, and these images have none")
        curves = []
        for label, result in self.labels.items():
            precision, recall, _ = result.curve()
            name = f"{label} (AP {_percent(result.ap_without(None))})"  # of this curve, whatever the metric
            curves.append(Curve(name, recall, precision, (result.default_recall, result.default_precision)))
        return precision_recall_plot(curves, f"{self.n_images} images, overlap {self.overlap:g}", path, overwrite)

    def table(self) -> list[list[str]]:
        """The cells of the printed table: the headings, a row for each label, and the means if there are several."""
        if not self.has_boxes:
            headings = ["label", "% of images", "detections", "per image"]
            return [headings] + [
                [label, _percent(r.image_share), str(r.is_shown.sum()), f"{r.detections_per_image:.2f}"]
                for label, r in self.labels.items()
            ]
        columns = _COCO_COLUMNS if self.coco else _VOC_COLUMNS
        at = "saved" if self.seconds is None else "default"
        rows = [["label", *columns, "recall", "objects", f"{at} precision", f"{at} recall"]]
        figures = {label: _figures(result, columns) for label, result in self.labels.items()}
        counts = {label: str(result.n_objects) for label, result in self.labels.items()}
        named = [(label, values, counts[label]) for label, values in figures.items()]
        if len(named) > 1:
            named.append(("mean", np.array([_mean(column) for column in zip(*figures.values(), strict=True)]), ""))
        return rows + [[label, *map(_percent, v[:-2]), count, *map(_percent, v[-2:])] for label, v, count in named]

    def __repr__(self) -> str:
        lines = aligned(self.table())
        if self.trained_share:
            lines.append(
                f"These figures are too high: the detector was trained on {self.trained_share:.0%} of the images."
            )
        return "\n".join(lines)


_VOC_COLUMNS = {"11-point AP": "ap", "all-point AP": "ap_all_points"}
_COCO_COLUMNS = {"AP": "ap", "AP50": "ap50", "AP75": "ap75"} | {s: f"ap_{s}" for s in ("small", "medium", "large")}


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first column holds names, and the others figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def _figures(result: LabelResult, columns: Mapping[str, str]) -> NDArray[np.float64]:
    aps = [result.coco[name] if result.coco else getattr(result, name) for name in columns.values()]
    return np.array([*aps, result.recall, result.default_precision, result.default_recall])


def _share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else math.nan


def _mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return _share(sum(defined), len(defined))


def _percent(value: float) -> str:
    return "-" if math.isnan(value) else f"{100 * value:.1f}"


def _without_nan(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return _without_nan(value) if isinstance(value, dict) else None if value != value else value

    return {name: plain(value) for name, value in values.items()}
