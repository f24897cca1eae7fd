"""The one greedy selection, for phrases and for components (section 3.2 of the paper)."""

import heapq

import numpy as np

from levan.arrays import Floats


def select(quality: Floats, similarity: Floats, budget: int, merge_at: float) -> list[list[int]]:
    """Chooses at most `budget` nodes that are good and that cover the rest, and merges look-alikes into them.

    The chosen set S greedily maximises the sum over i of `quality[i] * (1 - prod(1 - similarity[i, j] for j in S))`,
    where a node's similarity to itself is 1. A node whose similarity to a chosen one is `merge_at` or more cannot be
    chosen, and joins the closest. Nodes that are neither chosen nor merged are left out.

    Returns the groups in the order chosen, each with its chosen node first and the rest by falling similarity.
    """
    uncovered = np.array(quality, np.float64)
    closest = np.zeros(len(uncovered))
    chosen: list[int] = []

    def cover(j: int) -> Floats:
        column = np.array(similarity[:, j], np.float64)
        column[j] = 1
        return column

    # Gains only fall as S grows, so a stale gain is an upper bound and few need computing again (Minoux, 1978).
    queue = [(-np.inf, j) for j in range(len(uncovered))]
    while queue and len(chosen) < budget:
        _, j = heapq.heappop(queue)
        if closest[j] >= merge_at:
            continue
        column = cover(j)
        entry = (-float(uncovered @ column), j)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(j)
            uncovered *= 1 - column
            closest = np.maximum(closest, column)
    groups = {j: [j] for j in chosen}
    for i in np.argsort(-closest, kind="stable").tolist():
        if closest[i] >= merge_at and i not in groups:
            groups[chosen[similarity[i, chosen].argmax()]].append(i)
    return list(groups.values())
