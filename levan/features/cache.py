"""Features kept on disk by the image's content. Past the size limit, those used longest ago are dropped."""

import logging
import os
import zlib
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from levan.arrays import Bytes
from levan.errors import InputError
from levan.features.interface import FeatureMap, Features
from levan.files.cache import cache_folder
from levan.images.identity import content_digest

Result = TypeVar("Result")
logger = logging.getLogger(__name__)

DEFAULT_GB = 5.0
# Trimming lists the whole cache, so it is done only when this share of the limit has been written, and leaves it free.
HEADROOM = 0.05


def cached_maps(features: Features, pixels: Bytes) -> list[FeatureMap]:
    """`features.maps(pixels)`, computed once."""
    return cached_arrays(features.key, pixels, lambda: features.maps(pixels))


def cached_arrays(key: Hashable, pixels: Bytes, compute: Callable[[], Result]) -> Result:
    """What `compute` gave for this key and an image with these pixels: arrays and numbers, or sequences of them."""
    limit = _limit_bytes()
    disk = _open(cache_folder() / "features", limit) if limit else None
    return disk.get(key, pixels, compute) if disk else compute()


class _DiskCache:
    def __init__(self, folder: Path, limit: int) -> None:
        from joblib import Memory  # which detection would be slower to start with

        self._memory = Memory(folder, verbose=0)
        self._entry = self._memory.cache(_checksummed, ignore=["compute"])
        self._limit = limit
        self._room = 0.0  # the bytes that may be written before the next trim

    def get(self, key: Hashable, pixels: Bytes, compute: Callable[[], Result]) -> Result:
        def compute_and_make_room() -> Result:
            result = compute()
            if (size := sum(array.nbytes for array in _arrays(result))) > self._room:
                self._room = max(HEADROOM * self._limit, size)
                self._memory.reduce_size(bytes_limit=max(int(self._limit - self._room), 0))
            self._room -= size
            return result

        arguments = repr(key), content_digest(pixels), compute_and_make_room
        result: Result
        result, checksum = self._entry(*arguments)
        if checksum != _checksum(result):
            (result, _), _ = self._entry.call(*arguments)
        return result


@cache
def _open(folder: Path, limit: int) -> _DiskCache | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _DiskCache(folder, limit)
    except OSError as error:
        logger.warning("features will not be cached, as %s cannot be written: %s", folder, error.strerror)
        return None


def _checksummed(key: str, image: str, compute: Callable[[], Any]) -> tuple[Any, list[int]]:
    result = compute()
    return result, _checksum(result)


def _checksum(value: Any) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(array).data) for array in _arrays(value)]


def _arrays(value: Any) -> list[NDArray[Any]]:
    if isinstance(value, list | tuple):
        return [array for item in value for array in _arrays(item)]
    return [np.asarray(value)]


def _limit_bytes() -> int:
    text = os.environ.get("LEVAN_CACHE_GB") or DEFAULT_GB
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError) as error:
        raise InputError(f"LEVAN_CACHE_GB must be a number of gigabytes, got {text!r}") from error
