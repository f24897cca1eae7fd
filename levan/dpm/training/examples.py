"""The bounded cache of a latent SVM's examples, and how a component's weights line up with them."""

from dataclasses import replace
from typing import Any

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.model import MAX_PARTS, Component, Model
from levan.features.hog import HOG
from levan.features.interface import Features
from levan.svm.solver import Block

# All weights are regularised alike, so a feature's scale sets how freely its weight moves. These are the reference's.
OFFSET_FEATURE = 10.0
DEFORMATION_SCALE = 10**-0.5
LEAST_DEFORMATION = 0.001  # of the costs of dx^2 and dy^2

_NOTES = np.dtype([("group", np.int64), ("identity", np.int64), ("dual", np.float64)])
_MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=2 + 4 * MAX_PARTS, dtype=np.uint64)


class Examples:
    """The examples of one component and its mirror image.

    An example is the features of its filters, the offset feature, a 1 for the bias of its octave, and each part's
    negated dx^2, dx, dy^2 and dy. HOG is kept as the solver's codes, and all else as its extras. Positives have
    negative group numbers.
    """

    def __init__(self, component: Component, features: Features) -> None:
        self.n_parts, self.n_biases = len(component.parts), len(component.bias)
        n_codes = component.n_weights if features.name == HOG.name else 0
        self.n_floats = component.n_weights - n_codes
        self.codes = np.zeros((0, n_codes), np.uint8)
        self.extras = np.zeros((0, self.n_floats + 1 + self.n_biases + 4 * self.n_parts), np.float32)
        self.notes = np.zeros(0, _NOTES)
        self.photos = np.zeros(0, np.int32)

    @property
    def is_positive(self) -> Bools:
        return np.asarray(self.notes["group"] < 0)

    @property
    def row_bytes(self) -> int:
        return int(self.codes.shape[1] + 4 * self.extras.shape[1] + _NOTES.itemsize)

    def add(self, model: Model, photo: int, found: Placements, groups: Ints) -> None:
        """Adds placements of this component or its mirror, from the numbered photo."""
        start, count = len(self.notes), len(found)
        self._resize(start + count)
        self.codes[start:] = found.features[:, : self.codes.shape[1]]
        self.extras[start:, : self.n_floats] = found.features[:, : self.n_floats]

        shifts = found.shifts[:, : self.n_parts].astype(np.int64)
        is_mirror = np.array([component.is_mirror for component in model.components])[found.components]
        shifts[is_mirror, :, 0] *= -1
        moves = np.stack([shifts**2, shifts], axis=3).reshape(count, 4 * self.n_parts)
        octaves = (found.places[:, 0] - (0 if model.extra_octave else 1)).clip(0, self.n_biases - 1)
        offsets = np.full(count, OFFSET_FEATURE)
        self.extras[start:, self.n_floats :] = np.column_stack(
            [offsets, np.eye(self.n_biases)[octaves], -DEFORMATION_SCALE * moves]
        )
        self.photos[start:] = photo
        self.notes["group"][start:] = groups
        self.notes["identity"][start:] = hash_rows(np.column_stack([groups, is_mirror, moves]))

    def drop_repeats(self) -> None:
        """Keeps one of each placement that was found more than once: the one that has a dual."""
        order = np.argsort(self.notes["dual"] == 0, kind="stable")
        wanted = np.zeros(len(order), bool)
        wanted[order[np.unique(self.notes["identity"][order], return_index=True)[1]]] = True
        self.keep(wanted)

    def keep(self, wanted: Bools) -> None:
        """Drops the other examples, filling their places from the end so that little is copied."""
        count = int(wanted.sum())
        holes, last = np.flatnonzero(~wanted[:count]), count + np.flatnonzero(wanted[count:])
        for array in self.codes, self.extras, self.notes, self.photos:
            for start in range(0, len(holes), 256):
                array[holes[start : start + 256]] = array[last[start : start + 256]]
        self._resize(count)

    def block(self) -> Block:
        least = LEAST_DEFORMATION / DEFORMATION_SCALE
        unbounded = [-np.inf] * (self.n_floats + 1 + self.n_biases)
        return Block(self.codes, self.extras, np.array(unbounded + [least, -np.inf] * 2 * self.n_parts))

    def _resize(self, count: int) -> None:
        # In place, so that the cache is never held twice. No view of these arrays outlives a method.
        for array in self.codes, self.extras, self.notes, self.photos:
            array.resize((count, *array.shape[1:]), refcheck=False)


def with_weights(component: Component, weights: Floats) -> Component:
    """`component` with the weights that the solver found for its examples."""
    sizes = component.root.size, component.parts.size, 1, len(component.bias)
    root, parts, offset, bias, moves = np.split(weights, np.cumsum(sizes))
    return replace(
        component,
        root=root.reshape(component.root.shape),
        parts=parts.reshape(component.parts.shape),
        bias=OFFSET_FEATURE * offset + bias,
        deformations=DEFORMATION_SCALE * moves.reshape(-1, 4),
    )


def hash_rows(rows: Any) -> Ints:
    """A non-negative 63-bit number for each row of integers; different rows all but never share one."""
    words = np.asarray(rows, np.int64).view(np.uint64)
    return (words @ _MULTIPLIERS[: words.shape[1]] >> np.uint64(1)).astype(np.int64)
