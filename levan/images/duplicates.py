"""Near-duplicates: the same picture resized, recompressed, lightly retouched or mirrored."""

from collections.abc import Sequence

import imagehash
import numpy as np
from PIL import Image

from levan.arrays import Bools, Bytes

HASH_SIZE = 12
MAX_DIFFERENT_BITS = 24  # of HASH_SIZE squared; unrelated pictures differ in about half


def fingerprint(pixels: Bytes) -> Bytes:
    """The perceptual hashes of an image and of its mirror image, as two rows of packed bits."""
    small = Image.fromarray(pixels).convert("L").resize((2 * HASH_SIZE,) * 2, Image.Resampling.BOX)
    views = small, small.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.packbits([imagehash.phash(view, HASH_SIZE, highfreq_factor=2).hash.ravel() for view in views], axis=1)


def find_repeats(fingerprints: Sequence[Bytes]) -> Bools:
    """Whether each image is a near-duplicate of an earlier one."""
    hashes = np.array(fingerprints, np.uint8)
    distances = (np.bitwise_count(hashes[:i] ^ hashes[i, 0]).sum(axis=2) for i in range(len(hashes)))
    return np.array([(bits <= MAX_DIFFERENT_BITS).any() for bits in distances], bool)
