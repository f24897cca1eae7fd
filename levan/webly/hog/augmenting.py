"""Makes search results look more like the photos that a detector will meet."""

import numpy as np

from levan.arrays import Bytes, Floats


def cut_off(pixels: Bytes, box: Floats, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """The image cut through the left or right end of its object. Search results seldom show one so; other photos do."""
    width, lost = pixels.shape[1], rng.uniform(0.1, 0.4) * (box[2] - box[0])
    kept = [box[0] + lost, width] if rng.random() < 0.5 else [0, box[2] - lost]
    left, right = np.clip(kept, [0, 1], [width - 1, width]).astype(int)
    return np.ascontiguousarray(pixels[:, left:right]), box - [left, 0, left, 0]
