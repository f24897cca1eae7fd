"""Writes a HOG model as a voc-release5 grammar: a start rule a component, and a deformation rule a filter.

Numbers are doubles, indices start at 1, and weights are flattened in column-major order.
"""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.io import savemat

from levan.arrays import Floats
from levan.dpm.model import Component, Model
from levan.errors import InputError
from levan.features.hog import CHANNELS, HOG
from levan.files.outputs import MARKS, write_output

_HEADER_BYTES = 116
_BIAS_FEATURE = 10.0
_PINNED = (1000, 0, 1000, 0)  # the deformation costs of a filter that must not move
_NEVER = -1000  # the bias that keeps roots out of the octave of the finest parts
_LEAST_DEFORMATION = (0.001, -np.inf, 0.001, -np.inf)
# For the reference's trainer: whether each kind of block is learned, and how strongly it is regularised.
_FROZEN, _FILTER, _DEFORMATION, _OFFSET = (0, 0), (1, 1), (0.1, 10), (20, 0)


def write_matlab(models: Sequence[Model], path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    failure = f"cannot write {os.fspath(path)}"
    if any(model.features.name != HOG.name for model in models):
        raise InputError(f"{failure}: voc-release5 computes only HOG, so it cannot run a deep model; save it as .levan")
    if len(models) != 1:
        raise InputError(f"{failure}: a .mat file holds one model, not {len(models)}; save each label on its own")
    if any(len(set(component.bias[2:])) > 1 for component in models[0].components):
        raise InputError(f"{failure}: voc-release5 has biases for only three octaves")
    savemat(file := io.BytesIO(), {"model": _GrammarBuilder(models[0]).as_struct()}, do_compression=True)
    header = b"MATLAB 5.0 MAT-file, by levan " + MARKS["detector"] + b"}"
    write_output(path, "detector", header.ljust(_HEADER_BYTES) + file.getvalue()[_HEADER_BYTES:], overwrite=overwrite)


class _GrammarBuilder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.blocks: list[dict[str, Any]] = []
        self.filters: list[dict[str, Any]] = []
        self.symbols: list[dict[str, Any]] = []
        self.rules: list[list[dict[str, Any]]] = []  # of each symbol
        self._shared: dict[tuple[str, bytes], float] = {}  # the blocks that a mirror component may use again
        self.components = _with_equal_parts(model.components)
        self.start = self._symbol()
        for component in self.components:
            self._add_component(component)

    def as_struct(self) -> dict[str, Any]:
        model = self.model
        struct = {
            "class": model.label,
            "year": str(model.provenance.get("year", "")),
            "note": "Written by levan",
            "filters": _structs(self.filters),
            "rules": _cells([_structs(rules) if rules else np.zeros((0, 0)) for rules in self.rules]),
            "symbols": _structs(self.symbols),
            "numfilters": float(len(self.filters)),
            "numblocks": float(len(self.blocks)),
            "numsymbols": float(len(self.symbols)),
            "start": self.start,
            "maxsize": _row(model.overhang),
            "minsize": _row(np.min([component.root.shape[:2] for component in self.components], axis=0)),
            "interval": float(model.interval),
            "sbin": float(model.cell_size),
            "thresh": float(model.threshold),
            "type": "M",
            "blocks": _structs(self.blocks),
            "features": {
                "sbin": float(model.cell_size),
                "dim": float(CHANNELS),
                "truncation_dim": float(CHANNELS),
                "extra_octave": bool(model.extra_octave),
                "bias": _BIAS_FEATURE,
            },
        }
        if any(component.box_regression is not None for component in self.components):
            struct["bboxpred"] = _cells(list(map(_box_predictor, self.components))).T
        return struct

    def _add_component(self, component: Component) -> None:
        """A rule's three location weights go by its own level, so the roots' third octave is told apart by a part."""
        if not component.is_mirror:
            self._shared.clear()
        first, second, third = _three_biases(component)
        symbols = [self._add_filter("root", component.root, _PINNED, 0, component.is_mirror)]
        for index, (part, costs) in enumerate(zip(component.parts, component.deformations, strict=True)):
            coarse_bias = 0 if index else third - second
            symbols.append(self._add_filter(f"part {index}", part, costs, coarse_bias, component.is_mirror))
        anchors = [_row((0, 0, 0)), *(_row((x, y, 1)) for x, y in component.anchors)]
        offset = self._block("offset", "O", [second / _BIAS_FEATURE], _OFFSET)
        location = self._block("location", "O", [0 if len(component.parts) else _NEVER, first - second, 0], _FILTER)
        self._add_rule(self.start, "S", symbols, component.root.shape[:2], offset, location, anchor=_cells(anchors))

    def _add_filter(self, role: str, weights: Floats, costs: ArrayLike, coarse_bias: float, is_mirror: bool) -> float:
        """A filter behind a deformation rule. Gives that rule's symbol."""
        block = self._block(role, "F", HOG.mirror(weights) if is_mirror else weights, _FILTER)
        terminal = self._symbol(filter_index=len(self.filters) + 1.0)
        self.filters.append(
            {"blocklabel": block, "size": _row(weights.shape[:2]), "flip": is_mirror, "symbol": terminal}
        )
        unflipped = np.multiply(costs, (1, -1 if is_mirror else 1, 1, 1)) + 0.0  # which turns -0 into 0
        training = _FROZEN if costs is _PINNED else _DEFORMATION
        deformation = {"blocklabel": self._block(f"{role} deformation", "D", unflipped, training), "flip": is_mirror}
        offset = self._block(f"{role} offset", "O", [0], _FROZEN)
        location = self._block(f"{role} location", "O", [0, 0, coarse_bias], _FROZEN)
        self._add_rule(symbol := self._symbol(), "D", [terminal], (0, 0), offset, location, **{"def": deformation})
        return symbol

    def _add_rule(
        self, symbol: float, kind: str, rhs: list[float], window: ArrayLike, offset: float, location: float, **more: Any
    ) -> None:
        rules = self.rules[int(symbol) - 1]
        rule = {"type": kind, "lhs": symbol, "rhs": _row(rhs), "i": len(rules) + 1.0}
        rule |= {"detwindow": _row(window), "shiftwindow": _row((0, 0)), **more}
        blocks = [offset, more["def"]["blocklabel"], location] if kind == "D" else [offset, location]
        rules.append(rule | {"offset": {"blocklabel": offset}, "loc": {"blocklabel": location}, "blocks": _row(blocks)})

    def _symbol(self, filter_index: float | None = None) -> float:
        self.symbols.append({"type": "T" if filter_index else "N", "filter": filter_index or np.zeros((0, 0))})
        self.rules.append([])
        return float(len(self.symbols))

    def _block(self, role: str, kind: str, weights: ArrayLike, training: tuple[float, float]) -> float:
        values = np.atleast_2d(np.asarray(weights, np.float64))
        if (key := (role, values.tobytes())) not in self._shared:
            lower_bounds = np.broadcast_to(_LEAST_DEFORMATION if kind == "D" else -np.inf, values.size)
            block = {"w": values.reshape(-1, 1, order="F"), "lb": lower_bounds.reshape(-1, 1)}
            block |= {"learn": _row(training[0]), "reg_mult": _row(training[1]), "dim": _row(values.size)}
            self.blocks.append(block | {"shape": _row(values.shape), "type": kind})
            self._shared[key] = float(len(self.blocks))
        return self._shared[key]


def _three_biases(component: Component) -> list[float]:
    return component.bias.take(range(3), mode="clip").tolist()  # type: ignore[no-any-return]


def _with_equal_parts(components: Sequence[Component]) -> list[Component]:
    """The reference needs as many parts in each component, and one to hold a third bias. Added ones weigh nothing."""
    needs_part = any(second != third for _, second, third in map(_three_biases, components))
    n_parts = max(int(needs_part), *(len(component.parts) for component in components))
    shape = next((component.parts.shape[1:] for component in components if len(component.parts)), (1, 1, CHANNELS))

    def padded(component: Component) -> Component:
        if not (n_added := n_parts - len(component.parts)):
            return component
        # The reference drops a window whose part lies beyond the padding, so an added part goes beside another.
        centre = np.subtract(component.root.shape[1::-1], np.array(shape[1::-1]) // 2)
        anchor = component.anchors[0] if len(component.parts) else centre
        regression = component.box_regression
        return replace(
            component,
            parts=np.concatenate([component.parts.reshape(-1, *shape), np.zeros((n_added, *shape))]),
            anchors=np.vstack([component.anchors, *[anchor] * n_added]),
            deformations=np.vstack([component.deformations, *[_PINNED] * n_added]),
            box_regression=None if regression is None else np.insert(regression, [-1] * 2 * n_added, 0, axis=1),
        )

    return list(map(padded, components))


def _box_predictor(component: Component) -> dict[str, Floats]:
    regression = component.box_regression
    rows = np.zeros((4, 2 * len(component.parts) + 3)) if regression is None else regression
    return {edge: _row(row).T for edge, row in zip(("x1", "y1", "x2", "y2"), rows, strict=True)}


def _row(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float64).reshape(1, -1)


def _cells(items: Sequence[Any]) -> Any:
    """A MATLAB cell array of one row."""
    return np.fromiter(items, object, len(items))[None]


def _structs(items: Sequence[dict[str, Any]]) -> Any:
    """A MATLAB struct array of one row."""
    return np.array([tuple(item.values()) for item in items], [(name, object) for name in items[0]])[None]
