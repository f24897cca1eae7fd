"""The keywords of a detection, checked once. `Detector.detect` explains them."""

import sys
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from levan.checks import whole_number
from levan.dpm.model import MAX_INTERVAL, Model
from levan.errors import InputError

_NUMBERS: Any = Real  # which type checkers do not let be compared
_LARGEST = 1e38  # scores are float32
_ROUNDING = 1e-4  # of a score, more than float32 loses on the way to a confidence


class Keywords(TypedDict, total=False):
    """The fields of `Options`, for the signatures that pass them on."""

    threshold: float | None
    confidence: float | None
    max_detections: int | None
    overlap: float | None
    predict_boxes: bool
    interval: int | None
    min_size: float | None
    max_size: float | None
    fast: bool
    context: bool
    masks: bool


@dataclass(frozen=True, kw_only=True)
class Options:
    threshold: float | None = None
    confidence: float | None = None
    max_detections: int | None = None
    overlap: float | None = 0.5
    predict_boxes: bool = True
    interval: int | None = None
    min_size: float | None = None
    max_size: float | None = None
    fast: bool = False
    context: bool = False
    masks: bool = False

    def __post_init__(self) -> None:
        self._check_number("threshold", -inf, inf)
        self._check_number("confidence", 0, 1)
        self._check_number("overlap", 0, 1)
        self._check_number("min_size", 0, inf)
        self._check_number("max_size", self.min_size or 0, inf)
        for name in "predict_boxes", "fast", "context", "masks":
            if getattr(self, name) not in (False, True):
                raise InputError(f"{name} must be True or False, got {getattr(self, name)!r}")
        if self.max_detections is not None:
            whole_number("max_detections", self.max_detections, 0, sys.maxsize)
        if self.interval is not None:
            whole_number("interval", self.interval, 1, MAX_INTERVAL)

    def _check_number(self, name: str, least: float, most: float) -> None:
        if (value := getattr(self, name)) is None:
            return
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, _NUMBERS) or not least <= value <= most:
            raise InputError(f"{name} must be a number from {least} to {most}, got {value!r:.40}")
        object.__setattr__(self, name, inf if value > _LARGEST else -inf if value < -_LARGEST else float(value))

    @property
    def uses_default_threshold(self) -> bool:
        return self.threshold is None and self.confidence is None

    def least_score(self, model: Model) -> float:
        """The final score that a detection of this model must exceed, at the least."""
        if self.confidence is None:
            return model.threshold if self.threshold is None else self.threshold
        score = model.score_at(self.confidence * (1 - 1e-6)) - _ROUNDING  # float32 may round a confidence up
        return max(score, -inf if self.threshold is None else self.threshold)
