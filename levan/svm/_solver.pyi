from typing import Any

from numpy.typing import NDArray

from levan.arrays import Bytes, Floats, Ints

class Problem:
    @staticmethod
    def of_blocks(blocks: list[tuple[Bytes, Floats, Floats, Floats]]) -> Problem: ...
    @staticmethod
    def of_dense(pieces: list[tuple[NDArray[Any], Ints]], is_bytes: bool, bias: float, weights: Floats) -> Problem: ...
    @staticmethod
    def of_sparse(values: Floats, columns: Ints, starts: Ints, bias: float, weights: Floats) -> Problem: ...
    @staticmethod
    def of_gram(gram: Floats) -> Problem: ...
    def solve(
        self,
        labels: Ints,
        costs: Floats,
        duals: Floats,
        scores: Floats,
        *,
        tolerance: float,
        seed: int,
        max_epochs: int = ...,
        max_passes: float = ...,
        groups: Ints | None = None,
        n_groups: int = 0,
        starts: Ints | None = None,
        positive_cost: float = 0,
        negative_cost: float = 0,
        is_balanced: bool = False,
        rounds: int = 1,
    ) -> tuple[float, float, int, bool, float, int]: ...

def relabel(starts: Ints, scores: Floats, labels: Ints) -> bool: ...
