"""Reads the star models of voc-release5, whose grammar is stored as 1-based indices into column-major blocks."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from levan.arrays import Floats
from levan.dpm.files.matfile import read_variable
from levan.dpm.model import FILTER_SHAPES, MAX_PARTS, USUAL_MIDPOINT, Component, Model, check_shape, check_totals
from levan.errors import InputError
from levan.features.hog import CHANNELS, HOG
from levan.files.archives import DAMAGE

_EDGES = ("x1", "y1", "x2", "y2")
_NOT_A_STAR = "it is a general grammar; levan runs only mixtures of star models"


def read_matlab(path: Path) -> Model:
    stored = read_variable(path, "model")
    try:
        return _Grammar(stored).as_model(path.name)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"it does not hold a voc-release5 model ({type(error).__name__}: {error})") from error


class _Grammar:
    def __init__(self, model: Any) -> None:
        self.model = model

    def as_model(self, file_name: str) -> Model:
        model = self.model
        if model.type != "M":
            raise InputError(_NOT_A_STAR)
        stars = self._rules(model.start)
        check_totals(len(stars))
        check_totals(len(stars), sum(map(self._count_weights, stars)))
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

    def _count_weights(self, star: Any) -> int:
        """Checks the sizes before anything is copied, since any number of filters can share one block."""
        symbols = np.atleast_1d(star.rhs)
        if len(symbols) > MAX_PARTS + 1:
            raise InputError(f"a component may have {MAX_PARTS} parts, got {len(symbols) - 1}")
        root, *parts = (self._deformable_filter(symbol)[2] for symbol in symbols)
        check_shape("root", root, FILTER_SHAPES["root"])
        for part in set(parts):
            check_shape("parts", (len(parts), *part), FILTER_SHAPES["parts"])
        return sum(map(prod, [root, *parts]))

    def _component(self, star: Any, predictor: Any) -> Component:
        symbols = np.atleast_1d(star.rhs)
        stored = np.reshape(star.anchor, len(symbols)) if len(symbols) > 1 else [star.anchor]
        anchors = np.array([np.reshape(row, 3) for row in stored])
        root, _, bias, is_mirror = self._filter(symbols[0])
        parts = [self._filter(symbol) for symbol in symbols[1:]]
        if anchors[0].any() or (anchors[1:, 2] != 1).any() or np.any(star.shiftwindow):
            raise InputError(_NOT_A_STAR)
        # Roots lie in the second octave of the pyramid or above, and their parts one octave below.
        bias = (self._constants(star) + bias)[[1, 2, 2]] + sum(part[2] for part in parts)
        bias = bias[:2] if bias[1] == bias[2] else bias
        regression = None
        if np.size(getattr(predictor, "x1", ())):
            regression = np.array([np.reshape(getattr(predictor, edge), 2 * len(parts) + 3) for edge in _EDGES])
        if not parts:
            return Component(root, bias, box_regression=regression, is_mirror=is_mirror)
        filters, costs = (np.array([part[column] for part in parts]) for column in (0, 1))
        return Component(root, bias, filters, anchors[1:, :2], costs, regression, is_mirror=is_mirror)

    def _filter(self, symbol: float) -> tuple[Floats, Floats, Floats, bool]:
        """The filter behind a deformation rule, the rule's costs, its constant in each octave, and if it is flipped."""
        rule, stored, shape = self._deformable_filter(symbol)
        weights, deformation = self._weights(stored, shape), getattr(rule, "def")
        costs = self._weights(deformation, 4) * np.array([1, -1 if deformation.flip else 1, 1, 1])
        return HOG.mirror(weights) if stored.flip else weights, costs, self._constants(rule), bool(stored.flip)

    def _deformable_filter(self, symbol: float) -> tuple[Any, Any, tuple[int, ...]]:
        """A symbol's deformation rule, the filter that it moves, and that filter's shape."""
        rules = self._rules(symbol)
        if len(rules) != 1 or rules[0].type != "D" or _entry(self.model.symbols, rules[0].rhs).type != "T":
            raise InputError(_NOT_A_STAR)
        stored = _entry(self.model.filters, _entry(self.model.symbols, rules[0].rhs).filter)
        rows, columns = stored.size
        return rules[0], stored, (int(rows), int(columns), CHANNELS)

    def _constants(self, rule: Any) -> Floats:
        return self._weights(rule.offset, 1) * float(self.model.features.bias) + self._weights(rule.loc, 3)

    def _rules(self, symbol: float) -> Any:
        return np.atleast_1d(_entry(self.model.rules, symbol))

    def _weights(self, owner: Any, shape: int | tuple[int, ...]) -> Floats:
        return np.reshape(_entry(self.model.blocks, owner.blocklabel).w, shape, order="F").astype(np.float64)


def _entry(items: Any, index: float) -> Any:
    if index < 1:
        raise IndexError(f"indices start at 1, got {index}")
    return np.atleast_1d(items)[int(index) - 1]
