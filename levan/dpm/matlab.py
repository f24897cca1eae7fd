"""Reads the star models of voc-release5, whose grammar is stored as 1-based indices into column-major blocks."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from levan.arrays import Floats
from levan.dpm.model import CHANNELS, USUAL_MIDPOINT, Component, Model, mirror_features
from levan.errors import InputError

_NOT_A_STAR = "it is a general grammar; levan runs only mixtures of star models"


def read_matlab(path: Path) -> Model:
    try:
        stored = loadmat(path, variable_names=["model"], squeeze_me=True, struct_as_record=False, mat_dtype=True)
    except NotImplementedError as error:
        raise InputError("it is in MATLAB's v7.3 format; save it again with -v7") from error
    except Exception as error:  # SciPy's reader raises many types on damaged data
        raise InputError(f"it is cut off or damaged ({error})") from error
    try:
        return _Grammar(stored["model"]).as_model(path.name)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"it does not hold a voc-release5 model ({type(error).__name__}: {error})") from error


class _Grammar:
    def __init__(self, model: Any) -> None:
        self.model = model

    def as_model(self, file_name: str) -> Model:
        model = self.model
        if model.type != "M":
            raise InputError(_NOT_A_STAR)
        stars = self._rules(model.start)
        predictors = np.atleast_1d(model.bboxpred) if np.size(getattr(model, "bboxpred", ())) else [None] * len(stars)
        return Model(
            label=str(getattr(model, "class")),
            components=tuple(self._component(*pair) for pair in zip(stars, predictors, strict=True)),
            threshold=USUAL_MIDPOINT,  # the stored one is set for recall, and passes many false boxes
            cell_size=int(model.sbin),
            interval=int(model.interval),
            extra_octave=bool(model.features.extra_octave),
            padding=(int(model.maxsize[0]), int(model.maxsize[1])),
            provenance={"imported from": file_name, "year": str(getattr(model, "year", ""))},
        )

    def _component(self, star: Any, predictor: Any) -> Component:
        anchors = np.vstack(star.anchor).reshape(-1, 3)
        symbols = np.atleast_1d(star.rhs)
        root, _, bias, is_mirror = self._filter(symbols[0])
        parts = [self._filter(symbol) for symbol in symbols[1:]]
        if anchors[0].any() or (anchors[1:, 2] != 1).any() or np.any(star.shiftwindow):
            raise InputError(_NOT_A_STAR)
        # Roots lie in the second octave of the pyramid or above, and their parts one octave below.
        bias = (self._constants(star) + bias)[1:] + sum(part[2][:2] for part in parts)
        regression = None
        if np.size(getattr(predictor, "x1", ())):
            regression = np.array([predictor.x1, predictor.y1, predictor.x2, predictor.y2])
        if not parts:
            return Component(root, bias, box_regression=regression, is_mirror=is_mirror)
        filters, costs = (np.array([part[column] for part in parts]) for column in (0, 1))
        return Component(root, bias, filters, anchors[1:, :2], costs, regression, is_mirror=is_mirror)

    def _filter(self, symbol: float) -> tuple[Floats, Floats, Floats, bool]:
        """The filter behind a deformation rule, the rule's costs, its constant in each octave, and if it is flipped."""
        rules = self._rules(symbol)
        if len(rules) != 1 or rules[0].type != "D" or _entry(self.model.symbols, rules[0].rhs).type != "T":
            raise InputError(_NOT_A_STAR)
        stored = _entry(self.model.filters, _entry(self.model.symbols, rules[0].rhs).filter)
        weights = self._weights(stored).reshape((*map(int, stored.size), CHANNELS), order="F")
        spring = getattr(rules[0], "def")
        costs = self._weights(spring) * np.array([1, -1 if spring.flip else 1, 1, 1])
        return mirror_features(weights) if stored.flip else weights, costs, self._constants(rules[0]), bool(stored.flip)

    def _constants(self, rule: Any) -> Floats:
        return self._weights(rule.offset) * float(self.model.features.bias) + self._weights(rule.loc)

    def _rules(self, symbol: float) -> Any:
        return np.atleast_1d(_entry(self.model.rules, symbol))

    def _weights(self, owner: Any) -> Floats:
        return np.atleast_1d(_entry(self.model.blocks, owner.blocklabel).w).astype(np.float64)


def _entry(items: Any, index: float) -> Any:
    return np.atleast_1d(items)[int(index) - 1]
