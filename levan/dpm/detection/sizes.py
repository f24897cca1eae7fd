"""Scans for windows within a range of sizes, enlarging the image for those that are too small for the models."""

from dataclasses import replace
from math import ceil, floor, log2

import numpy as np
from PIL import Image

from levan.arrays import Bytes
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import Scanner

MOST_OCTAVES = 2  # of enlargement
MOST_PIXELS = 50_000_000  # of an enlarged image


def scan_sizes(
    scanner: Scanner, pixels: Bytes, interval: int, threshold: float, min_size: float, max_size: float, threads: int
) -> Placements:
    """The placements above `threshold` whose longer side is within the sizes. A `min_size` of 0 enlarges nothing."""
    found = scanner.scan(pixels, interval, threshold=threshold, min_size=min_size, max_size=max_size, threads=threads)
    if not min_size:
        return found
    finest = np.array([model.finest_cell for model in scanner.models])
    sides = [[max(c.root.shape[:2]) for c in model.components] for model in scanner.models]
    smallest, largest = (finest * [choose(own) for own in sides] for choose in (min, max))
    height, width, _ = pixels.shape
    octaves = min(log2(smallest.max()) - log2(min_size), MOST_OCTAVES, log2(MOST_PIXELS / (width * height)) / 2)
    # Whole steps keep the added levels in line with the others.
    scale = 2 ** (floor(octaves * interval) / interval)
    if scale <= 1:
        return found

    size = ceil(width * scale), ceil(height * scale)
    enlarged = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))
    least, most = min_size * scale, min(max_size, largest.max()) * scale
    small = scanner.scan(enlarged, interval, threshold=threshold, min_size=least, max_size=most, threads=threads)
    small = replace(
        small, cells=small.cells / scale, windows=small.windows * np.tile(np.divide((width, height), size), 2)
    )
    small = small[small.cells < finest[small.models] * 0.999]
    both = Placements(*map(np.concatenate, zip(vars(found).values(), vars(small).values(), strict=True)))
    return both[np.argsort(-both.scores, kind="stable")]
