"""Knowing an image by its pixels, whatever its name and whether it comes as a file, a PIL image or an array."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from levan.errors import InputError
from levan.images.loading import ImageLike, load_image
from levan.parallel.threads import thread_map


def content_digest(image: ImageLike) -> str:
    """The SHA-256 of the upright image's shape and pixels."""
    pixels = load_image(image)
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(pixels.data)
    return digest.hexdigest()


def photo_ids(images: Iterable[ImageLike], n_jobs: int | None = None) -> NDArray[np.uint32]:
    """The first 32 bits of each image's digest, by which a model knows its training photos; 0 if it cannot be read."""
    return np.fromiter(thread_map(_photo_id, images, n_jobs), np.uint32)


def _photo_id(image: ImageLike) -> int:
    with suppress(InputError):
        return int(content_digest(image)[:8], 16)
    return 0
