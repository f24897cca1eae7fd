"""Linear functions of byte vectors, and nearest neighbours among them, in integers that every machine agrees on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levan import _core
from levan.arrays import Bytes, Floats, Ints, aligned
from levan.runs.store import storable

PANEL = 32
MIDDLE = 64  # each coordinate of the mean patch, once projected


class Cacheless:
    """A dataclass that is pickled without its cached properties, so that using it does not change it."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@storable
@dataclass(frozen=True, eq=False)
class QuantisedLinear(Cacheless):
    """The functions `(weights @ x) * scales + offsets` of bytes x from 0 to 127, with `weights` from -127 to 127."""

    weights: NDArray[np.int8]
    scales: Floats
    offsets: Floats

    @classmethod
    def rounded(cls, weights: Floats, offsets: Floats, typical: Floats) -> "QuantisedLinear":
        """The nearest such functions. They are exact at `typical`."""
        scales = (np.abs(weights).max(axis=1) / 127).clip(1e-30).astype(np.float32)
        steps = np.rint(weights / scales[:, None])
        offsets = offsets + (weights - steps * scales[:, None]) @ typical
        return cls(steps.astype(np.int8), scales, offsets.astype(np.float32))

    @classmethod
    def stacked(cls, parts: Sequence["QuantisedLinear"]) -> "QuantisedLinear":
        columns = zip(*((part.weights, part.scales, part.offsets) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __call__(self, rows: Bytes) -> Floats:
        return self._scaled(_core.match_bytes(rows, *self._packed, False))

    def highest(self, rows: Bytes, groups: Ints, n_groups: int) -> Floats:
        """Each function's highest value in each group of rows. That of an empty group is minus infinity."""
        products = _core.pool_bytes(rows, *self._packed, groups, n_groups)
        values = self._scaled(products)
        values[products[:, 0] == np.iinfo(np.int32).min] = -np.inf
        return values

    def _scaled(self, products: Ints) -> Floats:
        values = products[:, : len(self.weights)].astype(np.float32)
        values *= self.scales
        values += self.offsets
        return values

    @cached_property
    def _packed(self) -> tuple[Ints, Ints]:
        return _pack(self.weights, np.zeros(len(self.weights), np.int32))


class Centres:
    """Points with coordinates from 0 to 127. Mirroring a point reflects the second half of them about MIDDLE."""

    def __init__(self, points: Bytes) -> None:
        # With c and x taken from the middle, the nearest has the largest 2 c.x - |c|^2.
        centred = points.astype(np.int32) - MIDDLE
        shifts = -2 * MIDDLE * centred.reshape(len(points), 2, -1).sum(axis=2)
        panels, offsets = _pack((2 * centred).astype(np.int8), shifts[:, 0] - np.square(centred).sum(axis=1))
        self._packed = panels, np.r_[offsets, np.pad(shifts[:, 1], (0, len(offsets) - len(points)))].astype(np.int32)

    def nearest(self, rows: Bytes) -> Ints:
        """(2, n): the first of the nearest points to each row, and to its mirror image, from the same products."""
        return _core.match_bytes(rows, *self._packed, True)


def _pack(vectors: NDArray[np.int8], offsets: Ints) -> tuple[Ints, Ints]:
    spare = -len(vectors) % PANEL
    panels = np.pad(vectors, [(0, spare), (0, 0)]).reshape(-1, PANEL, vectors.shape[1] // 4, 4).swapaxes(1, 2)
    packed = aligned(panels.size, np.int8).reshape(panels.shape)
    packed[:] = panels
    return packed, np.pad(offsets, (0, spare), constant_values=-(2**30)).astype(np.int32)
