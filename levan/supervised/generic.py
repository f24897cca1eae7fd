"""Generic photos as negatives, for a set that shows little else than its objects.

A detector of raccoons that has seen only photos of raccoons would find one in any animal or person. The generic photos
have no labels, so those with anything like the objects are left out.
"""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Floats
from levan.dpm.training.deep.head import BACKGROUND, token_labels
from levan.dpm.training.deep.scenes import Scene
from levan.features.deep.descriptors import descriptors, unit
from levan.features.deep.encoding import Encoding

MOST_EXAMPLES = 64  # scenes whose objects stand for the label
# A photo is left out if its likeness to the objects is over this share of theirs to each other.
MOST_LIKENESS = 0.7


def unlike_the_objects(generic: Sequence[Encoding], scenes: Sequence[Scene]) -> list[Scene]:
    """The generic photos that do not seem to show the objects of `scenes`, the nearest to doing so first."""
    holders = [scene for scene in scenes if len(scene.boxes)][:MOST_EXAMPLES]
    if len(holders) < 2:
        return []
    on_objects = [descriptors(scene.encoding.codes[token_labels(scene)[0] > BACKGROUND]) for scene in holders]
    examples = unit(np.array([cells.mean(axis=0) for cells in on_objects]))
    usual = np.median([_likeness(cells, np.delete(examples, own, axis=0)) for own, cells in enumerate(on_objects)])
    likeness = np.array([_likeness(descriptors(encoding.codes), examples) for encoding in generic])
    order = np.argsort(-likeness, kind="stable")
    return [Scene(generic[index]) for index in order if likeness[index] < MOST_LIKENESS * usual]


def _likeness(cells: Floats, examples: Floats) -> float:
    """The greatest cosine between a cell and an example."""
    return float((cells.reshape(-1, examples.shape[1]) @ examples.T).max())
