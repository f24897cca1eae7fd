from levan.arrays import Bytes, Floats, Ints

def descend(
    blocks: list[tuple[Bytes, Floats, Floats, Floats]],
    labels: Ints,
    costs: Floats,
    groups: Ints,
    n_groups: int,
    duals: Floats,
    scores: Floats,
    tolerance: float,
    max_epochs: int,
    seed: int,
) -> tuple[float, float, int, bool]: ...
