"""Makes search results look more like the photos that a detector will meet, and the background more like them.

Boxes are in pixels.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from levan.arrays import Bytes, Floats
from levan.dpm.training.photos import Photo

BORDER = 0.1  # of the longer side
PLAIN_TOLERANCE, PLAIN_SHARE = 12, 0.7  # a backdrop is plain if this share of the edge is so near to one colour
OPAQUE_FROM, OPAQUE_AT = 8, 24  # differences from the backdrop's colour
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


def cut_off(pixels: Bytes, box: Floats, rng: np.random.Generator) -> tuple[Bytes, Floats]:
    """The image cut through the left or right end of its object. Search results seldom show one so; other photos do."""
    width, lost = pixels.shape[1], rng.uniform(0.1, 0.4) * (box[2] - box[0])
    kept = [box[0] + lost, width] if rng.random() < 0.5 else [0, box[2] - lost]
    left, right = np.clip(kept, [0, 1], [width - 1, width]).astype(int)
    return np.ascontiguousarray(pixels[:, left:right]), box - [left, 0, left, 0]


def with_border(pixels: Bytes, box: Floats) -> tuple[Bytes, Floats]:
    """The image with its edge repeated outwards, which makes room for a scene around the object."""
    width = round(BORDER * max(pixels.shape[:2]))
    return np.pad(pixels, ((width, width), (width, width), (0, 0)), "edge"), box + width


def has_plain_backdrop(pixels: Bytes) -> bool:
    """Whether it is a product shot."""
    edge = _edge(pixels)
    return bool((np.abs(edge - np.median(edge, axis=0)).max(axis=1) < PLAIN_TOLERANCE).mean() >= PLAIN_SHARE)


def pasted(pixels: Bytes, scene: Bytes) -> Bytes:
    """A product shot with the scene in place of its backdrop, which a filter would otherwise learn to expect."""
    difference = np.abs(pixels - np.median(_edge(pixels), axis=0).astype(np.float32)).max(axis=2)
    difference = ndimage.uniform_filter(ndimage.grey_erosion(difference, 2), 2)  # which takes off JPEG's halo
    opacity = ((difference - OPAQUE_FROM) / (OPAQUE_AT - OPAQUE_FROM)).clip(0, 1)
    mask = Image.fromarray((255 * opacity).astype(np.uint8))
    return np.asarray(Image.composite(Image.fromarray(pixels), Image.fromarray(scene).resize(mask.size), mask))


def _stretch(deviation: float, rng: np.random.Generator) -> Floats:
    """Factors for a width and a height that keep the area."""
    return np.exp(rng.normal(0, deviation) * np.array([0.5, -0.5]))


def _edge(pixels: Bytes) -> Floats:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]], dtype=np.float32)
