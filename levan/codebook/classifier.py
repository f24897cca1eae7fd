"""`VisualConceptClassifier`."""

import copy
import logging
import os
from collections.abc import Collection, Iterable
from dataclasses import astuple
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from levan.arrays import Bools, Floats
from levan.checks import check_positive
from levan.codebook.concepts import VisualConcepts
from levan.codebook.encoding import Encoded, encode, feature_widths, image_list, kinds_of
from levan.codebook.kernels import MAP_LENGTH, MAPPED_KINDS, apply_weights, combine_rows, grams_by_kind
from levan.codebook.model import checked_array
from levan.codebook.multiple_kernels import Hyperparameters, check_count, class_targets, fit_svms
from levan.codebook.probabilities import PlattScaling, fit_platt, per_class
from levan.errors import InputError
from levan.files.archives import read_archive, write_archive
from levan.images.loading import ImageLike
from levan.parallel.threads import one_blas_thread
from levan.svm.linear import choose_classes, class_weights, encode_labels

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
_BATCH = 2000  # images whose features are held at a time, in predicting
_HYPERPARAMETERS = ("C", "weight", "extra_weight", "deep_weight")
_SAVED = (*_HYPERPARAMETERS, "features", "cv")


class Prediction(NamedTuple):
    """A class that an image shows. It has no probability if the classifier had too few images to calibrate on."""

    label: Any
    score: float
    probability: float | None


class VisualConceptClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies images by their visual concepts, with a linear SVM on the chi-square map of their features.

    The kernel is `weight * K_single + (1 - weight) * K_multi`, each part scaled to a variance of 1. Deep features
    add a linear kernel with the share `deep_weight`. Extra features, given as `extra` to `fit` and to each prediction,
    add another with the share `extra_weight`.

    Parameters
    ----------
    codebook : fitted VisualConcepts, path or None, default=None
        None is the codebook that ships with levan. It is never refitted, and stays fitted in a clone.
    features : "hog" or "deep", default="hog"
        "deep" adds those of a pretrained network, which are far more accurate, and need the extra `levan[deep]`.
    C, weight, extra_weight, deep_weight : float or None, default=None
        None chooses by cross-validation within the training images.
    cv : int, default=3
        Its number of folds.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for the images of a class.
    random_state : int, RandomState or None, default=0
        Fixes the folds.
    n_jobs : int or None, default=None
        Cores to use; None is all. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray
        For labels given as a 0/1 matrix, the numbers of its columns.
    codebook_ : VisualConcepts
    C_, weight_, extra_weight_, deep_weight_ : float
        The values used.
    """

    def __init__(
        self,
        codebook: VisualConcepts | str | os.PathLike[str] | None = None,
        *,
        features: str = "hog",
        C: float | None = None,
        weight: float | None = None,
        extra_weight: float | None = None,
        deep_weight: float | None = None,
        cv: int = 3,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.codebook = codebook
        self.features = features
        self.C = C
        self.weight = weight
        self.extra_weight = extra_weight
        self.deep_weight = deep_weight
        self.cv = cv
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[ImageLike], y: ArrayLike, extra: Any = None) -> Self:
        """Learns from images and a label, or a row of 0/1 labels, for each. Unreadable ones are logged and skipped."""
        self._check_settings()
        concepts, images, labels = fitted_codebook(self.codebook), image_list(X), np.asarray(y)
        is_multilabel = labels.ndim == 2 and labels.shape[1] > 1
        labels = labels if is_multilabel else column_or_1d(y, warn=True)
        if len(labels) != len(images):
            raise InputError(f"each image needs a label: got {len(images)} images and {len(labels)} labels")
        check_count(len(images))
        wanted = self._targets(labels)[0]  # wrong labels fail before the long part
        extra = _checked_extra(extra, len(images))
        encoded = self._encode(concepts, kinds_of(self.features), images, extra, slice(0, None), skips=True)
        features, is_read = encoded.features, encoded.is_read
        if not is_read.any():
            raise InputError("none of the images can be read")
        for lost in () if is_multilabel else np.setdiff1d(wanted, labels[is_read]):
            logger.warning("left out the class %s: none of its images can be read", lost)
        classes, targets, importance = self._targets(labels[is_read])
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        given = {name: getattr(self, name) for name in _HYPERPARAMETERS}
        with one_blas_thread():
            grams = grams_by_kind(features, self.n_jobs)
            svms = fit_svms(
                grams, targets, importance=importance, folds=self.cv, seed=seed, n_jobs=self.n_jobs, **given
            )
            # A kind of features that has no share is not kept, so that predicting does not compute it.
            self._weights = {
                kind: combine_rows(features[kind], scale * svms.duals, kind in MAPPED_KINDS)
                for kind, scale in svms.scales.items()
                if svms.hyperparameters.shares()[kind] or kind == "extra"
            }
        self.codebook_, self.classes_, self._is_multilabel = concepts, classes, is_multilabel
        self.C_, self.weight_, self.extra_weight_, self.deep_weight_ = astuple(svms.hyperparameters)
        self._intercepts = svms.intercepts.astype(np.float32)
        self._platt = fit_platt(svms.held_out, targets, is_multilabel)
        return self

    def decision_function(self, X: Iterable[ImageLike], extra: Any = None) -> Floats:
        """Scores: (n_images,) for two classes, where above zero means the second, or (n_images, n_classes)."""
        scores = self._scores(X, extra, skips=False)[0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Iterable[ImageLike], extra: Any = None) -> NDArray[Any]:
        """The class of each image. One that cannot be read raises."""
        scores = self.decision_function(X, extra)
        return (scores > 0).astype(int) if self._is_multilabel else choose_classes(self.classes_, scores)

    def predict_proba(self, X: Iterable[ImageLike], extra: Any = None) -> Floats:
        """(n_images, n_classes): the probability of each of `classes_`, as calibrated on held-out training images."""
        check_is_fitted(self)
        if not self._platt:
            raise InputError("the classifier has no probabilities: fit it again, with two or more images of each class")
        return self._platt.probabilities(self._scores(X, extra, skips=False)[0], self._is_multilabel)

    def classify(self, X: Iterable[ImageLike], extra: Any = None) -> list[list[tuple[Any, float]] | None]:
        """For each image its class, or classes, with the score. One that cannot be read is logged and gives None."""
        results = self.predictions(X, extra)
        return [None if found is None else [(each.label, each.score) for each in found] for found in results]

    def predictions(self, X: Iterable[ImageLike], extra: Any = None) -> list[list[Prediction] | None]:
        """As `classify`, with each class's `label`, `score` and `probability`."""
        scores, is_read = self._scores(X, extra, skips=True)
        table = per_class(scores, self._is_multilabel)
        chances = self._platt.probabilities(scores, self._is_multilabel) if self._platt else np.full(table.shape, None)

        def predicted(row: Floats, chances: NDArray[Any]) -> list[Prediction]:
            columns = np.flatnonzero(row > 0) if self._is_multilabel else [row.argmax()]
            return [Prediction(self.classes_[i], row.item(i), chances.item(i)) for i in columns]

        found = map(predicted, table, chances)
        return [next(found) if flag else None for flag in is_read]

    def score(self, X: Iterable[ImageLike], y: ArrayLike, sample_weight: Any = None, extra: Any = None) -> float:
        """The share of images that are classified rightly."""
        return float(accuracy_score(y, self.predict(X, extra), sample_weight=sample_weight))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a .levan file, which holds the codebook too. Only `overwrite` replaces what is not a classifier."""
        check_is_fitted(self)
        header, arrays = self.codebook_._contents()
        weighting: Any = self.class_weight
        header["classifier"] = {
            "settings": {name: getattr(self, name) for name in _SAVED},
            "class_weight": list(weighting.items()) if isinstance(weighting, dict) else weighting,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
            "classes": self.classes_,
            "is_multilabel": self._is_multilabel,
            "chosen": [self.C_, self.weight_, self.extra_weight_, self.deep_weight_],
            "calibration": astuple(self._platt) if self._platt else None,
        }
        arrays |= {"intercepts": self._intercepts, **self._weights}
        write_archive(path, "classifier", FORMAT_VERSION, header, arrays, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The classifier in a .levan file."""
        with read_archive(path, "classifier", FORMAT_VERSION) as (header, arrays):
            concepts, stored = VisualConcepts._from_contents(header, arrays), header["classifier"]
            weighting = (
                dict(stored["class_weight"]) if isinstance(stored["class_weight"], list) else stored["class_weight"]
            )
            if header["version"] == 1:
                stored["settings"] |= {"features": "hog", "deep_weight": None}
                stored |= {"chosen": [*stored["chosen"], 0], "calibration": None}
            settings = {name: stored["settings"][name] for name in _SAVED}
            model = cls(concepts, class_weight=weighting, random_state=stored["random_state"], **settings)
            model._check_settings()
            model.codebook_, model._is_multilabel = copy.copy(concepts), bool(stored["is_multilabel"])
            if len(kinds := set(map(type, stored["classes"]))) != 1 or not kinds <= {str, int, float, bool}:
                raise InputError("its classes are not all names or all numbers")
            model.classes_ = np.array(stored["classes"], object if kinds == {str} else None)
            if (count := len(model.classes_)) < 2 or model.classes_.ndim != 1:
                raise InputError("it does not have two or more classes")
            model.C_, model.weight_, model.extra_weight_, model.deep_weight_ = map(float, stored["chosen"])
            model._platt = PlattScaling(*map(float, stored["calibration"])) if stored["calibration"] else None
            count = 1 if count == 2 and not model._is_multilabel else count
            widths = feature_widths(concepts.codebook_, concepts.sampling())
            widths |= {kind: MAP_LENGTH * widths[kind] for kind in MAPPED_KINDS}
            widths |= {"extra": arrays.shapes["extra"][0]} if "extra" in arrays else {}
            shares = Hyperparameters(*map(float, stored["chosen"])).shares()
            model._weights = {
                kind: checked_array(arrays, kind, (widths[kind], count))
                for kind in shares
                if shares[kind] or kind in arrays
            }
            model._intercepts = checked_array(arrays, "intercepts", (count,))
            return model

    def _scores(self, X: Iterable[ImageLike], extra: Any, skips: bool) -> tuple[Floats, Bools]:
        """The scores of the images that can be read, and which those are."""
        check_is_fitted(self)
        images = image_list(X)
        extra = _checked_extra(extra, len(images))
        given, learned = 0 if extra is None else extra.shape[1], len(self._weights.get("extra", ()))
        if given != learned:
            raise InputError(f"the classifier was fitted with {learned} extra features, but got {given}")
        scores, is_read = np.tile(self._intercepts.astype(np.float64), (len(images), 1)), np.ones(len(images), bool)
        for first in range(0, len(images), _BATCH):
            rows = slice(first, first + _BATCH)
            encoded = self._encode(self.codebook_, self._weights, images, extra, rows, skips)
            is_read[rows] = encoded.is_read
            with one_blas_thread():
                for kind, weights in self._weights.items():
                    scores[rows][encoded.is_read] += apply_weights(
                        encoded.features[kind], weights, kind in MAPPED_KINDS
                    )
        return scores[is_read], is_read

    def _encode(
        self,
        concepts: VisualConcepts,
        kinds: Collection[str],
        images: list[ImageLike],
        extra: Any,
        rows: slice,
        skips: bool,
    ) -> Encoded:
        """Some rows of the images, with their extra features as one more kind."""
        encoded = encode(
            concepts.codebook_,
            concepts.sampling(),
            images[rows],
            self.n_jobs,
            kinds=kinds,
            skips=skips,
            first=rows.start,
        )
        if extra is not None:
            encoded.features["extra"] = extra[rows][encoded.is_read]
        return encoded

    def _targets(self, labels: NDArray[Any]) -> tuple[NDArray[Any], Any, Floats | None]:
        if labels.ndim == 1:
            classes, indices = encode_labels(labels)
            return (
                classes,
                class_targets(indices, len(classes)),
                class_weights(self.class_weight, classes, indices)[indices],
            )
        if not len(labels) or not np.isin(labels, (0, 1)).all() or self.class_weight is not None:
            raise InputError("a matrix of labels must hold rows of 0 and 1, and takes no class_weight")
        return np.arange(labels.shape[1]), np.where(labels, 1, -1), None

    def _check_settings(self) -> None:
        check_positive(self, Real, *["C"] * (self.C is not None))
        if not (isinstance(self.cv, Integral) and self.cv >= 2):
            raise InputError(f"cv must be a number of folds, at least 2, got {self.cv!r:.80}")
        kinds_of(self.features)
        for name in "weight", "extra_weight", "deep_weight":
            if (value := getattr(self, name)) is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"{name} must be from 0 to 1, or None, got {value!r:.80}")

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        twin.codebook = copy.copy(self.codebook)  # fitted still, with parameters of its own
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.classifier_tags.multi_label = False, True, True
        return tags


def fitted_codebook(given: Any) -> VisualConcepts:
    """A fitted copy of what the `codebook` parameter names."""
    if given is None or isinstance(given, str | os.PathLike):
        return VisualConcepts.load(given)
    concepts = copy.copy(getattr(given, "estimator", given))  # which unwraps a FrozenEstimator
    if not isinstance(concepts, VisualConcepts):
        raise InputError(f"codebook must be a VisualConcepts, a path or None, got {type(given).__name__}")
    if not (learned := getattr(concepts, "codebook_", getattr(concepts, "_inherited", None))):
        raise InputError("the codebook is not fitted: fit it on images and their words first, or load one")
    concepts.codebook_ = learned
    return concepts


def _checked_extra(extra: Any, n_images: int) -> Any:
    if (
        extra is not None
        and (extra := check_array(extra, "csr", dtype=np.float32, input_name="extra")).shape[0] != n_images
    ):
        raise InputError(f"extra must have a row for each of {n_images} images, got {extra.shape[0]}")
    return extra
