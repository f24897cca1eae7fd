"""Names for the array types that cross module boundaries, and arrays laid out for vector code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def aligned(size: int, dtype: type = np.float32) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no vector of it straddles two."""
    n_bytes = size * np.dtype(dtype).itemsize
    spare = np.empty(n_bytes + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:n_bytes].view(dtype)
