"""Knowing an image by its content, whatever its name."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from levan.errors import InputError
from levan.files.hashing import file_digest
from levan.images.loading import ImageLike, load_image


def content_digest(image: ImageLike) -> str:
    """The SHA-256 of a file's bytes, or of the pixels of a decoded image."""
    if isinstance(image, str | os.PathLike):
        return file_digest(image)
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()
    pixels = load_image(image)
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(pixels.data)
    return digest.hexdigest()


def photo_ids(images: Iterable[ImageLike]) -> NDArray[np.uint32]:
    """The first 32 bits of each image's digest, by which a model knows its training photos; 0 if it cannot be read."""
    return np.array([_photo_id(image) for image in images], np.uint32)


def _photo_id(image: ImageLike) -> int:
    with suppress(OSError, InputError):
        return int(content_digest(image)[:8], 16)
    return 0
