"""The photos as the network sees them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from levan.arrays import Bytes
from levan.dpm.training.deep.fitting import photo_side
from levan.features.deep.encoding import USUAL_SIDE, Encoding, encode
from levan.features.network import PASS_BYTES
from levan.images.loading import load_image
from levan.parallel.threads import thread_count
from levan.webly.sources import Photo

PIXELS_A_CELL = 4  # along each side, in a view's picture and in masks
MOST_KEPT = 2000  # views in memory. Others come from the feature cache again


@dataclass(frozen=True, eq=False)
class View:
    """A photo's encoding, and a small picture of it."""

    photo: Photo
    encoding: Encoding
    picture: Bytes


class Viewer:
    """Makes the views of one run."""

    def __init__(self, n_jobs: int | None) -> None:
        self.threads = thread_count(n_jobs, bytes_each=PASS_BYTES)
        self.view = lru_cache(MOST_KEPT)(_view)


def open_photo(photo: Photo) -> Bytes:
    """The pixels at the size at which a detector searches them, so that the two share the feature cache."""
    return load_image(photo.path, photo_side(USUAL_SIDE))


def _view(photo: Photo, side: int) -> View:
    pixels = open_photo(photo)
    encoding = encode(pixels, side, cached=True)
    rows, columns, _ = encoding.codes.shape
    picture = Image.fromarray(pixels).resize((PIXELS_A_CELL * columns, PIXELS_A_CELL * rows), Image.Resampling.BOX)
    return View(photo, encoding, np.asarray(picture))
