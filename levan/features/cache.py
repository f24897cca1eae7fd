"""Features kept on disk by the image's content. Past the size limit, those used longest ago are dropped."""

import os
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from levan.arrays import Bytes
from levan.errors import InputError
from levan.features.interface import FeatureMap, Features
from levan.files.cache import cache_folder
from levan.images.identity import content_digest

Result = TypeVar("Result")

DEFAULT_GB = 5.0
# Trimming lists the whole cache, so it is done only when this share of the limit has been written, and leaves it free.
HEADROOM = 0.05


def cached_maps(features: Features, pixels: Bytes) -> list[FeatureMap]:
    """`features.maps(pixels)`, computed once."""
    return cached_arrays(features.key, pixels, lambda: features.maps(pixels))


def cached_arrays(key: Hashable, pixels: Bytes, compute: Callable[[], Result]) -> Result:
    """What `compute` gave for this key and an image with these pixels: an array, or lists and tuples of them."""
    if not (limit := _limit_bytes()):
        return compute()
    return _open(cache_folder() / "features", limit).get(key, pixels, compute)


class _DiskCache:
    def __init__(self, folder: Path, limit: int) -> None:
        from joblib import Memory  # which detection would be slower to start with

        self._memory = Memory(folder, verbose=0)
        self._lookup = self._memory.cache(_entry, ignore=["compute"])
        self._limit = limit
        self._room = 0.0  # the bytes that may be written before the next trim

    def get(self, key: Hashable, pixels: Bytes, compute: Callable[[], Result]) -> Result:
        def compute_and_make_room() -> Result:
            result = compute()
            if (size := _size(result)) > self._room:
                self._room = max(HEADROOM * self._limit, size)
                self._memory.reduce_size(bytes_limit=max(int(self._limit - self._room), 0))
            self._room -= size
            return result

        result: Result = self._lookup(repr(key), content_digest(pixels), compute_and_make_room)
        return result


_open = cache(_DiskCache)


def _entry(key: str, image: str, compute: Callable[[], Any]) -> Any:
    return compute()


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, list | tuple) else int(getattr(value, "nbytes", 0))


def _limit_bytes() -> int:
    text = os.environ.get("LEVAN_CACHE_GB") or DEFAULT_GB
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError) as error:
        raise InputError(f"LEVAN_CACHE_GB must be a number of gigabytes, got {text!r}") from error
