"""Makes search results look more like the photos that a detector will meet, and the background more like them.

Boxes are in pixels.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from levan.arrays import Bytes, Floats
from levan.dpm.training.photos import Photo

CLOSE_UP_SIDE, LEAST_CLOSE_UP = 230, 0.55  # pixels, and the share of its photo's width and of its height
CLOSE_UP_STRETCH = 0.4  # the deviation of the logarithm of the factor by which its aspect changes


@dataclass(eq=False)
class CloseUp(Photo):
    """A random piece of a photo that has no boxes, at about the size of a search result.

    The concept fills its photos, and the background has few windows that do. Without more of those, a filter takes
    anything that fills the frame for the concept.
    """

    seed: int = 0

    def open(self) -> tuple[Bytes, Floats] | None:
        if not (opened := super().open()):
            return None
        picture, rng = Image.fromarray(opened[0]), np.random.default_rng(self.seed)
        span = picture.size * rng.uniform(LEAST_CLOSE_UP, 1, 2)
        left, top = (rng.random(2) * (picture.size - span)).tolist()
        size = span * _stretch(CLOSE_UP_STRETCH, rng)
        width, height = np.ceil(size * CLOSE_UP_SIDE / size.max()).astype(int).tolist()
        piece = left, top, left + span[0], top + span[1]
        return np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC, piece)), self.boxes


def stretched(pixels: Bytes, box: Floats, rng: np.random.Generator, deviation: float) -> tuple[Bytes, Floats]:
    """The image with another aspect. Objects vary in theirs, a root does not, and some sources squash photos."""
    size = np.array(pixels.shape[1::-1])
    width, height = np.ceil(size * _stretch(deviation, rng)).astype(int).tolist()
    picture = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(picture), box * np.tile(picture.size / size, 2)


def _stretch(deviation: float, rng: np.random.Generator) -> Floats:
    """Factors for a width and a height that keep the area."""
    return np.asarray(np.exp(rng.normal(0, deviation) * np.array([0.5, -0.5])))
