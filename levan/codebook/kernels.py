"""The chi-square feature map, and products of mapped features, in bounded memory.

Features are float32 rows, dense or CSR. `is_mapped` says whether they go through the map or are taken as they are.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import ssyrk
from sklearn.kernel_approximation import AdditiveChi2Sampler

from levan.arrays import Floats
from levan.parallel.threads import thread_map

MAP_LENGTH = 3  # values that the map makes of each feature
MAPPED_KINDS = ("responses", "counts")  # the other kinds of features are taken as they are
CHUNK = 2_000_000  # features mapped at a time
DENSE_SHARE = 0.04  # a column that is fuller than this is quicker to multiply with its zeros


def chi_square_map(features: Any) -> Any:
    """Features whose products approximate the chi-square kernel (Vedaldi and Zisserman, 2012). Zeros stay zeros."""
    return AdditiveChi2Sampler(sample_steps=(MAP_LENGTH + 1) // 2).transform(features)


def gram(features: Any, is_mapped: bool = True) -> Floats:
    """The products of all pairs of rows."""
    n, width = features.shape
    lift: Any = chi_square_map if is_mapped else lambda block: block
    is_sparse = sparse.issparse(features)
    columns = features.tocsc() if is_sparse else features
    filled = np.diff(columns.indptr) if is_sparse else np.full(width, n)
    products = np.zeros((n, n), np.float32, order="F")
    for chosen in _split(np.flatnonzero(filled > DENSE_SHARE * n), n):
        block = lift(columns[:, chosen].tocsr()).toarray() if is_sparse else lift(columns.take(chosen, axis=1))
        products = ssyrk(1, block.T, 1, products, trans=1, overwrite_c=1)
    products = products.T  # row-major, with its lower triangle filled
    rare = np.flatnonzero((filled > 0) & (filled <= DENSE_SHARE * n))
    for chosen in _split(rare, filled[rare].sum() / max(1, len(rare))):
        block = lift(columns[:, chosen].tocsr()).tocsr()
        for end in range(n, 0, -(step := 1 + n // 6)):
            start = max(0, end - step)
            products[start:end, :end] += (block[:end] @ block[start:end].T).T.toarray()
    for row in range(n):
        products[row, row:] = products[row:, row]
    return products


def grams_by_kind(features: Mapping[str, Any], n_jobs: int | None) -> dict[str, Floats]:
    """The Gram matrix of each kind of features."""
    grams = thread_map(lambda kind: gram(features[kind], kind in MAPPED_KINDS), features, n_jobs)
    return dict(zip(features, grams, strict=True))


def combine_rows(features: Any, factors: Floats, is_mapped: bool = True) -> Floats:
    """`features.T @ factors`."""
    total = np.zeros((features.shape[1] * (MAP_LENGTH if is_mapped else 1), factors.shape[1]), np.float32)
    for rows, block in _row_blocks(features, is_mapped):
        total += block.T @ factors[rows].astype(np.float32)
    return total


def apply_weights(features: Any, weights: Floats, is_mapped: bool = True) -> Floats:
    """`features @ weights`."""
    scores = np.zeros((features.shape[0], weights.shape[1]))
    for rows, block in _row_blocks(features, is_mapped):
        scores[rows] = block @ weights
    return scores


def _row_blocks(features: Any, is_mapped: bool) -> Iterator[tuple[slice, Any]]:
    for chosen in _split(np.arange(features.shape[0]), features.size / max(1, features.shape[0])):
        rows = slice(chosen[0], chosen[-1] + 1)
        yield rows, chi_square_map(features[rows]) if is_mapped else features[rows]


def _split(indices: Any, values_each: float) -> Iterator[Any]:
    size = 1 + int(CHUNK / max(1, values_each))
    return (indices[start : start + size] for start in range(0, len(indices), size))
