"""The one latent trainer, after Felzenszwalb, Girshick, McAllester and Ramanan (2010).

A round places the positives, solves, and mines hard negatives. Roots are trained first, and then with parts. Each round
mines photos that no round has seen yet, so one pass over the negatives serves all of them. Scores are then calibrated
by cross-validation. Training with and without boxes differ only in their `Positives` and their settings.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from levan.arrays import Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.model import Model
from levan.dpm.training.calibration import Outcomes, judge_photos
from levan.dpm.training.latent import LatentSVM
from levan.dpm.training.mining import Mining, mine
from levan.dpm.training.parts import add_parts
from levan.dpm.training.photos import Photo
from levan.errors import InputError
from levan.runs.progress import track

LEAST_POSITIVES = 2


@dataclass(frozen=True, kw_only=True)
class LatentSettings:
    """The settings of the rounds, which a model records.

    Attributes
    ----------
    parts
        For each root. With 0, the rounds for parts train the roots further.
    cost, positive_weight
        The cost of a negative's margin violation, and how many times that an object's costs.
    copies
        The positives that one object gives, which share its weight.
    negative_overlap, mining_interval, negatives_per_photo, max_aspect
        See `Mining`.
    """

    random_state: int = 0
    parts: int = 8
    cost: float = 0.003
    positive_weight: float = 8
    copies: int = 1
    negative_overlap: float = 0.3
    mining_interval: int = 3
    negatives_per_photo: int = 100
    max_aspect: float | None = None
    root_rounds: int = 4
    part_rounds: int = 6
    photos_per_round: int = 100


@dataclass(frozen=True, eq=False)
class Round:
    """One round: its stage, its number among the `count` of that stage, and the photos that it mines."""

    stage: Literal["roots", "parts", "final"]
    number: int
    count: int
    photos: Ints


class Positives(ABC):
    """Where a positive may lie."""

    @abstractmethod
    def place(self, model: Model, round_: Round) -> Iterable[tuple[int, Placements]]:
        """The positives of a round, with their features, each after the index of its photo.

        Those in held-out photos join only in the final round.
        """

    def refine(self, model: Model) -> Model:
        """The model before the final round, with whatever else it learns from the positives, such as box prediction."""
        return model


class LatentTrainer:
    """Trains one model on `photos`, in which all but the boxes is negative."""

    def __init__(
        self,
        photos: Sequence[Photo],
        positives: Positives,
        settings: LatentSettings,
        cache_bytes: float,
        n_jobs: int | None,
    ) -> None:
        self.photos, self.positives, self.settings = photos, positives, settings
        self.cache_bytes, self.n_jobs = cache_bytes, n_jobs
        self._svm: LatentSVM

    @property
    def positive_counts(self) -> list[int]:
        """How many positives each component of the trained model had, together with its mirror image."""
        return self._svm.positive_counts

    def train(self, first: Model, seen: Ints, held_out: Ints, rng: np.random.Generator) -> Model:
        """The model that grows from these first roots.

        The photos that `seen` lists are mined in that order, and those of `held_out` only in the final round.
        """
        settings = self.settings
        root_rounds, part_rounds = plan_rounds(seen, settings)
        self._start(first)
        for round_ in track(root_rounds, "Training roots"):
            self._run(round_)
        if settings.parts:
            self._start(add_parts(self._svm.model, settings.parts, rng))
        for round_ in track(part_rounds, "Training parts" if settings.parts else "Training on all photos"):
            self._run(round_)
        self._svm.model = self.positives.refine(self._svm.model)
        self._run(Round("final", 0, 1, np.r_[held_out, seen[: settings.photos_per_round]].astype(int)))
        return self._svm.model

    def cross_validate(self, folds: Sequence[Ints]) -> Outcomes:
        """How the trained model fares in the photos of each fold, once it is solved again without their examples."""
        return Outcomes.joined(
            judge_photos(self._svm.without(fold), self.photos, fold, self.n_jobs)
            for fold in track(folds, "Cross-validating")
        )

    def _start(self, model: Model) -> None:
        settings = self.settings
        self._svm = LatentSVM(
            model,
            cost=settings.cost,
            positive_weight=settings.positive_weight / settings.copies,
            cache_bytes=self.cache_bytes,
            seed=settings.random_state,
        )

    def _run(self, round_: Round) -> None:
        svm, settings = self._svm, self.settings
        svm.replace_positives(self.positives.place(svm.model, round_))
        if sum(svm.positive_counts) < LEAST_POSITIVES:
            raise InputError("no window fits the objects: their photos cannot be read, or they are too small")
        if svm.negative_count:
            svm.optimise()
        photos = list(dict.fromkeys(round_.photos.tolist()))
        mining = Mining(
            interval=settings.mining_interval,
            overlap=settings.negative_overlap,
            per_photo=settings.negatives_per_photo,
            max_aspect=settings.max_aspect or inf,
            fast=round_.stage == "parts" and len(photos) > settings.photos_per_round,
        )
        mine(svm, self.photos, photos, mining, self.n_jobs)
        if not svm.negative_count:
            # Nothing was hard, so the SVM was solved for positives alone. To that model every negative is hard.
            mine(svm, self.photos, photos, replace(mining, fast=False), self.n_jobs)
        if not svm.negative_count:
            raise InputError("the boxes leave nothing of the photos to serve as negatives; give some background photos")


def plan_rounds(seen: Ints, settings: LatentSettings) -> tuple[list[Round], list[Round]]:
    """The rounds for roots, of `photos_per_round` each, and those for parts, which share one pass over the photos."""
    # Each share is twice the last one, but never less than photos_per_round.
    shares = 2.0 ** np.arange(settings.part_rounds)
    part_sizes = np.maximum(np.ceil(shares / shares.sum() * len(seen)), settings.photos_per_round)

    def rounds(stage: Literal["roots", "parts"], sizes: Iterable[float]) -> list[Round]:
        ends = np.cumsum([0, *sizes]).astype(int)
        count = len(ends) - 1
        return [Round(stage, n, count, seen.take(range(ends[n], ends[n + 1]), mode="wrap")) for n in range(count)]

    return rounds("roots", [settings.photos_per_round] * settings.root_rounds), rounds("parts", part_sizes)
