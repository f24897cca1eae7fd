"""How well a classifier does in an experiment: its accuracy or average precision, its confusions and its mistakes."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.codebook.concepts import VisualConcepts
from levan.codebook.encoding import encode, kinds_of
from levan.codebook.kernels import grams_by_kind
from levan.codebook.multiple_kernels import class_targets, fit_svms
from levan.codebook.probabilities import per_class
from levan.codebook.protocols import Experiment
from levan.datasets.precision import average_precision
from levan.errors import InputError
from levan.parallel.threads import one_blas_thread
from levan.runs.progress import track

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mistake:
    """A test image that was misclassified, in `rounds` of the rounds.

    Where an image may have several labels, a missed one has no `predicted` and a false one has no `truth`.
    """

    image: Path
    truth: str | None
    predicted: str | None
    rounds: int


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """
    Attributes
    ----------
    measure : "accuracy" or "average precision"
    classes : the figure of each class that was tested, as the mean of the rounds
    rounds : each one's mean over the classes, its numbers of images, and the hyperparameters chosen
    confusion : (n_labels, n_labels), how often an image of the row's label got the column's, summed over the rounds.
        Where an image may have several labels, the diagonal has those found, and a false one counts in the row of each
        true one.
    mistakes : the most frequent first, and among those the most confident
    """

    measure: str
    classes: dict[str, float]
    rounds: list[dict[str, float]]
    labels: Sequence[str]
    confusion: Ints
    mistakes: list[Mistake]
    skipped: list[Path]

    @property
    def mean(self) -> float:
        return float(np.mean([each["mean"] for each in self.rounds]))

    @property
    def deviation(self) -> float:
        return float(np.std([each["mean"] for each in self.rounds]))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return {
            "measure": self.measure,
            "mean": self.mean,
            "deviation": self.deviation,
            "classes": self.classes,
            "rounds": self.rounds,
            "confusion": {"labels": list(self.labels), "counts": self.confusion.tolist()},
            "mistakes": [asdict(mistake) | {"image": str(mistake.image)} for mistake in self.mistakes],
            "skipped": list(map(str, self.skipped)),
        }


def evaluate(
    concepts: VisualConcepts, experiment: Experiment, features: str, seed: int, n_jobs: int | None
) -> ClassificationResult:
    """Each image is encoded once for all rounds."""
    kinds = kinds_of(features)
    encoded = encode(concepts.codebook_, concepts.sampling(), experiment.images, n_jobs, kinds=kinds, skips=True)
    if not encoded.is_read.any():
        raise InputError("none of the images can be read")
    logger.info("Comparing %d images", encoded.is_read.sum())
    with one_blas_thread():
        grams = grams_by_kind(encoded.features, n_jobs)
        return run_rounds(grams, experiment, encoded.is_read, seed=seed, n_jobs=n_jobs)


def run_rounds(
    grams: Mapping[str, Floats], experiment: Experiment, is_read: Bools, **settings: Any
) -> ClassificationResult:
    """Trains and tests each round, on the Gram matrices of the images that were read. `settings` go to `fit_svms`."""
    targets, labels, is_multilabel = experiment.targets[is_read], experiment.classes, experiment.is_multilabel
    images = [experiment.images[i] for i in np.flatnonzero(is_read).tolist()]
    svm_targets = targets if is_multilabel else class_targets(targets.argmax(axis=1), len(labels))
    figures, rounds, confusion = [], [], np.zeros((len(labels), len(labels)), int)
    wrong: list[tuple[float, tuple[Path, str | None, str | None]]] = []
    for masks in track(experiment.rounds, "Rounds"):
        train, test = (np.flatnonzero(mask[is_read]) for mask in masks)
        truth = targets[test]
        if not len(train) or not (truth > 0).any():
            raise InputError("too few of the images can be read")
        svms = fit_svms(_submatrices(grams, train, train), svm_targets[train], **settings)
        scores = per_class(svms.scores(_submatrices(grams, test, train)), is_multilabel)
        is_predicted = scores > 0 if is_multilabel else scores.argmax(axis=1)[:, None] == np.arange(len(labels))
        figures.append(_class_figures(scores, is_predicted, truth, is_multilabel))
        counts = {"mean": float(np.nanmean(figures[-1])), "train": len(train), "test": len(test)}
        rounds.append(counts | asdict(svms.hyperparameters))

        is_true, is_false = truth > 0, is_predicted & (truth < 0)
        confusion += is_true.T.astype(int) @ is_false + np.diag((is_true & is_predicted).sum(axis=0))
        for row, column in np.argwhere(is_false).tolist():
            true_label = None if is_multilabel else labels[truth[row].argmax()]
            wrong.append((scores[row, column], (images[test[row]], true_label, labels[column])))
        for row, column in np.argwhere(is_true & ~is_predicted & is_multilabel).tolist():
            wrong.append((-scores[row, column], (images[test[row]], labels[column], None)))
    repeats = Counter(mistake for _, mistake in sorted(wrong, key=lambda each: -each[0]))
    by_class = zip(labels, np.transpose(figures), strict=True)
    return ClassificationResult(
        "average precision" if is_multilabel else "accuracy",
        {label: float(np.nanmean(values)) for label, values in by_class if np.isfinite(values).any()},
        rounds,
        labels,
        confusion,
        [Mistake(*mistake, count) for mistake, count in repeats.most_common()],
        [experiment.images[i] for i in np.flatnonzero(~is_read).tolist()],
    )


def _submatrices(grams: Mapping[str, Floats], rows: Ints, columns: Ints) -> dict[str, Floats]:
    return {kind: gram[np.ix_(rows, columns)] for kind, gram in grams.items()}


def _class_figures(scores: Floats, is_predicted: Bools, truth: Ints, is_multilabel: bool) -> Floats:
    """Each class's 11-point average precision or its accuracy; NaN if no test image has it."""
    figures = np.full(truth.shape[1], np.nan)
    for column in np.flatnonzero((truth > 0).any(axis=0)):
        is_counted, is_true = truth[:, column] != 0, truth[:, column] > 0
        if is_multilabel:
            figures[column] = average_precision(scores[is_counted, column], is_true[is_counted], eleven_point=True)
        else:
            figures[column] = is_predicted[is_true, column].mean()
    return figures
