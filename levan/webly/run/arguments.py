"""The arguments of a call of `learn`, as JSON values in the run folder, so that `relearn` can repeat it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from levan.errors import InputError
from levan.webly.run.folder import Places, read_arguments

_PATH = "path"
_MORE_THAN_A_HOST = re.compile(r"://.*[@?/].")
_MAY_BE_PATHS = "images", "background", "phrases", "corpus"


def recorded(folder: Path, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if one of them is an object, such as a Source or a Recipe, or an address that may hold a secret."""

    def plain(value: Any, may_be_path: bool) -> Any:
        if isinstance(value, os.PathLike) or (may_be_path and isinstance(value, str) and os.path.lexists(value)):
            return {_PATH: Places(folder).name_of(value)}
        if isinstance(value, list | tuple):
            return [plain(each, may_be_path) for each in value]
        if value is None or (isinstance(value, str | int | float) and not _MORE_THAN_A_HOST.search(str(value))):
            return value
        raise TypeError(type(value).__name__)

    try:
        # A list of phrases holds words, even if a folder has one of them as its name.
        return {
            name: plain(value, name in _MAY_BE_PATHS and (name != "phrases" or isinstance(value, str)))
            for name, value in arguments.items()
        }
    except TypeError:
        return None


def replayed(folder: Path) -> dict[str, Any]:
    """The keywords that repeat the run's call."""
    arguments, places = read_arguments(folder)
    if arguments is None:
        raise InputError(
            f"{folder} does not record how it was learned: repeat its `levan learn` or its call of levan.learn, "
            "which applies the corrections too"
        )

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return places.path_of(value[_PATH])
        return [restored(each) for each in value] if isinstance(value, list) else value

    return {name: restored(value) for name, value in arguments.items()}
