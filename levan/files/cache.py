"""Where levan keeps what serves many runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache, which is safe to delete. `LEVAN_CACHE` moves it."""
    return Path(os.environ.get("LEVAN_CACHE") or user_cache_path("levan"))
