"""What ships with levan of photos in general, learned with no boxes by `levan.webly.deep.bundle`."""

from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from levan.arrays import Floats
from levan.features.deep.encoding import DEPTH, Encoding

STATISTICS = Path(__file__).with_name("generic.safetensors")
_NOISE_ROWS = 4099


def generic_scenes(count: int | None = None) -> list[Encoding]:
    """Stand-ins for background photos: maps of everyday photos' tokens, each replaced by the nearest of a codebook.

    Noise makes up for what the codebook loses, or a detector could tell these from real photos by their smoothness.
    """
    stored, rng = _stored(), np.random.default_rng(0)
    noise = np.rint(stored["residuals"] * rng.standard_normal((_NOISE_ROWS, DEPTH))).astype(np.int16)
    scenes = []
    ends = np.cumsum(stored["shapes"].prod(axis=1))
    rows = zip(stored["shapes"], np.split(stored["words"], ends[:-1]), stored["summaries"], strict=True)
    for shape, words, summary in islice(rows, count):
        codes = (stored["codebook"][words] + noise[rng.integers(_NOISE_ROWS, size=len(words))]).clip(-127, 127)
        scenes.append(Encoding(codes.astype(np.int8).reshape(*shape, DEPTH), summary))
    return scenes


def person_weights() -> Floats:
    """Give the log odds that a descriptor shows a person."""
    return np.asarray(_stored()["person"])


def thumbnail_statistics() -> tuple[Floats, Floats]:
    """The mean and the covariance of thumbnails' class tokens."""
    return _stored()["thumbnail_mean"], _stored()["thumbnail_covariance"].astype(np.float32)


@cache
def _stored() -> dict[str, Any]:
    return load_file(STATISTICS)
