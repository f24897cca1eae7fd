"""What is kept between runs, so that nothing is fetched or summed twice."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from levan.files.writing import write_text

FORMAT = 1


def cache_folder() -> Path:
    """The user's cache, shared by all runs. `LEVAN_CACHE` moves it."""
    return Path(os.environ.get("LEVAN_CACHE") or user_cache_path("levan"))


def digest(key: object) -> str:
    """A file name for `key`, which is anything that JSON can hold."""
    return hashlib.sha256(json.dumps([FORMAT, key]).encode()).hexdigest()[:32]


def entry(folder: Path, key: object) -> Path:
    """The file in which `cached` keeps this key."""
    return folder / f"{digest(key)}.json"


def cached(folder: Path, key: object, compute: Callable[[], Any]) -> Any:
    """What `compute` gave for this key, as it reads back from JSON. Errors are not kept."""
    path = entry(folder, key)
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    text = json.dumps(compute())
    write_text(path, text)
    return json.loads(text)
