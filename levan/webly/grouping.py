"""Stage 2: the graph of phrases, and superngrams of those that look alike (section 3.2 of the paper)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from levan.arrays import Floats, Ints
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.runs.store import storable
from levan.webly.common.ranking import similarity_of
from levan.webly.common.selection import select
from levan.webly.pruning import Judgement

MERGE_AT = 0.8
NEIGHBOURS = 20
_BATCH = 16  # phrases whose thumbnails are scored in one matrix product


@storable
@dataclass(frozen=True, eq=False)
class Grouping:
    """Phrases by their index.

    Attributes
    ----------
    superngrams : each a representative, then the phrases merged into it
    between : (superngrams, superngrams)
        The mean similarity of their members.
    neighbours, likeness : (phrases, at most NEIGHBOURS)
        Each phrase's most similar others, and how similar they are.
    """

    superngrams: list[list[int]]
    between: Floats
    neighbours: Ints
    likeness: Floats


def phrase_graph(judgement: Callable[[int], Judgement], count: int, n_jobs: int | None = None) -> Floats:
    """The (count, count) similarities. `judgement(i)` is asked for when needed, so that all need not fit in memory."""
    classifiers = np.stack([judgement(index).classifiers for index in range(count)], axis=1)

    def median_ranks(batch: range) -> Floats:
        features = [judgement(index).features for index in batch]
        medians = np.zeros((len(batch), count), np.float32)
        for half, weights in enumerate(classifiers):
            held_out = [rows[half::2] for rows in features]
            scores = weights[:, :-1] @ np.concatenate(held_out, dtype=np.float32).T
            for row, own in enumerate(np.split(scores, np.cumsum([len(rows) for rows in held_out])[:-1], axis=1)):
                # Sorting short rows is vectorised, and several times quicker than np.median.
                middle = np.sort(own)[:, [(own.shape[1] - 1) // 2, own.shape[1] // 2]]
                medians[row] += (middle.mean(axis=1) + weights[:, -1]) / 2
        return medians

    batches = [range(count)[start : start + _BATCH] for start in range(0, count, _BATCH)]
    rows = track(thread_map(median_ranks, batches, n_jobs), "Comparing phrases", len(batches))
    return similarity_of(np.concatenate(list(rows)))


def group_phrases(precisions: Sequence[float], similarity: Floats, budget: int) -> Grouping:
    """At most `budget` superngrams that are recognisable and that cover the phrases."""
    superngrams = select(np.array(precisions), similarity, budget, MERGE_AT)
    means = np.array([similarity[members].mean(axis=0) for members in superngrams])
    between = np.array([means[:, members].mean(axis=1) for members in superngrams])
    orders = (np.argsort(-row, kind="stable")[: NEIGHBOURS + 1] for row in similarity)
    neighbours = np.array([order[order != index][:NEIGHBOURS] for index, order in enumerate(orders)])
    return Grouping(superngrams, between, neighbours, np.take_along_axis(similarity, neighbours, axis=1))
