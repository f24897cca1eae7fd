"""The one SVM solver: dual coordinate descent over blocks of bytes, plain rows or a Gram matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levan.arrays import Bytes, Floats, Ints, aligned
from levan.errors import InputError
from levan.svm._solver import Problem

# A C-contiguous 2-D array of uint8 or float32, and which of its rows are meant.
Piece = tuple[NDArray[Any], Ints]


@dataclass(frozen=True, eq=False)
class Block:
    """Examples with weights of their own, such as those of one component.

    Attributes
    ----------
    codes : uint8 (n, d)
    extras : float32 (n, e)
        An example's features are `codes / 255`, then `extras`. Both are C-contiguous, and neither is copied.
    lower : (e,)
        The least that each weight of the extras may be; -inf for no bound.
    """

    codes: Bytes
    extras: Floats
    lower: Floats

    def __post_init__(self) -> None:
        for name, array, dtype in ("codes", self.codes, np.uint8), ("extras", self.extras, np.float32):
            if not (isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype == dtype):
                raise InputError(f"{name} must be a 2-D {dtype.__name__} array, got {_describe(array)}")
            if not array.flags.c_contiguous:
                raise InputError(f"{name} must be C-contiguous")
        if self.extras.shape != (len(self.codes), *np.shape(self.lower)):
            shapes = f"{self.codes.shape}, {self.extras.shape} and {np.shape(self.lower)}"
            raise InputError(f"codes, extras and lower must have shapes (n, d), (n, e) and (e,), got {shapes}")
        if not (np.isfinite(self.extras).all() and np.less(self.lower, np.inf).all()):
            raise InputError("extras must be finite, and lower bounds finite or -inf")


@dataclass(frozen=True, eq=False)
class Solution:
    """The weights of each block, each example's dual and score, and the two objectives that bracket the optimum."""

    weights: list[Floats]
    duals: Floats
    scores: Floats
    primal: float
    dual: float
    epochs: int
    converged: bool
    passes: float  # the work done, in passes over all examples
    rounds: int


def solve(
    blocks: Sequence[Block],
    labels: ArrayLike,
    *,
    costs: ArrayLike,
    groups: ArrayLike | None = None,
    duals: ArrayLike | None = None,
    tolerance: float = 0.01,
    max_epochs: int = 2000,
    seed: int = 0,
) -> Solution:
    """Minimise `|w|^2 / 2` plus, for each group, its cost times the largest hinge loss among its examples.

    Arrays with one entry an example follow the order of the blocks.

    Parameters
    ----------
    labels : +1 or -1 for each example
    costs : one number, or one for each example, the same throughout a group
    groups : an integer for each example, optional
        Examples with the same one share a slack, even across blocks. By default each has its own.
    duals : optional
        Where to start: those of an earlier solution, with 0 for new examples.
    tolerance : float
        Stop once `primal - dual` is at most this fraction of `primal`.
    max_epochs : int
        The most passes over the examples that are still in play.
    """
    n = sum(len(block.codes) for block in blocks)
    signs = _per_example("labels", labels, n)
    prices = _per_example("costs", np.full(n, costs) if np.ndim(costs) == 0 else costs, n)
    start = np.zeros(n) if duals is None else _per_example("duals", duals, n)
    ids = np.arange(n) if groups is None else _per_example("groups", groups, n, np.int64)
    _, first, ids = np.unique(ids, return_index=True, return_inverse=True)
    if (np.abs(signs) != 1).any():
        raise InputError("labels must be +1 or -1")
    if (prices < 0).any() or (prices != prices[first][ids]).any():
        raise InputError("costs must not be negative, and must be the same throughout a group")
    weights = [aligned(block.codes.shape[1] + block.extras.shape[1]) for block in blocks]
    arrays = [(b.codes, b.extras, np.array(b.lower, np.float32), w) for b, w in zip(blocks, weights, strict=True)]
    scores = np.empty(n, np.float32)
    outcome = Problem.of_blocks(arrays).solve(
        signs.astype(np.int8),
        prices,
        start,
        scores,
        groups=ids.astype(np.int64),
        n_groups=len(first),
        tolerance=tolerance,
        max_epochs=max_epochs,
        seed=seed,
    )
    return Solution(weights, start, scores, *outcome)


def solve_rows(
    rows: list[Piece] | Any,
    labels: NDArray[np.int8],
    costs: tuple[float, float],
    *,
    bias: float,
    tolerance: float,
    max_passes: float,
    seed: int,
    bag_starts: Ints | None = None,
    rounds: int = 1,
    is_balanced: bool = False,
) -> Solution:
    """An SVM on rows that are not copied: pieces of one type and width, or a canonical CSR matrix of float32.

    `costs` are those of a positive and of a negative. Every row has one more feature, `bias`, whose weight comes last.
    Given where each positive bag starts and the last one ends, this runs rounds of miSVM, and leaves in `labels` what
    the last round solved for. `is_balanced` then weighs the two labels equally in each round.
    """
    if isinstance(rows, list):
        weights = aligned(rows[0][0].shape[1] + 1)
        rows = [(np.require(array, requirements="A"), chosen) for array, chosen in rows]
        problem = Problem.of_dense(rows, rows[0][0].dtype == np.uint8, bias, weights)
    else:
        weights = aligned(rows.shape[1] + 1)
        columns, starts = np.ascontiguousarray(rows.indices, np.int32), rows.indptr.astype(np.int64)
        problem = Problem.of_sparse(np.ascontiguousarray(rows.data), columns, starts, bias, weights)
    duals, scores = np.zeros(len(labels)), np.empty(len(labels), np.float32)
    outcome = problem.solve(
        labels,
        np.where(labels > 0, *map(float, costs)),
        duals,
        scores,
        tolerance=tolerance,
        max_passes=max_passes,
        seed=seed,
        starts=bag_starts,
        positive_cost=costs[0],
        negative_cost=costs[1],
        rounds=rounds,
        is_balanced=is_balanced,
    )
    return Solution([weights], duals, scores, *outcome)


def solve_gram(gram: Floats, labels: Ints, costs: Floats, start: Floats | None, tolerance: float) -> Solution:
    """An SVM on examples known by their float32 products, from the duals `start`. Those of cost 0 are only scored."""
    duals, scores = np.zeros(len(gram)) if start is None else start.copy(), np.empty(len(gram), np.float32)
    problem = Problem.of_gram(gram)
    outcome = problem.solve(labels.astype(np.int8), costs, duals, scores, tolerance=tolerance, max_passes=1000, seed=0)
    return Solution([], duals, scores, *outcome)


def _per_example(name: str, values: ArrayLike, n: int, dtype: type = np.float64) -> Any:
    array: Any = np.array(values, dtype)
    if array.shape != (n,) or not np.isfinite(array).all():
        raise InputError(f"{name} must hold one finite number for each of {n} examples, got {_describe(array)}")
    return array


def _describe(value: Any) -> str:
    return f"{value.dtype} of shape {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
