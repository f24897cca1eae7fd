"""The kinds of features, by the names that users and model files give them."""

from typing import Any

from levan.errors import InputError
from levan.features.deep.channels import Deep
from levan.features.hog import Hog
from levan.features.interface import Features

KINDS: dict[str, type[Features]] = {kind.name: kind for kind in (Hog, Deep)}


def features_named(name: str, /, **fields: Any) -> Features:
    """Features of this kind, with these settings or else its defaults."""
    if not isinstance(name, str) or name not in KINDS:
        raise InputError(f"features must be {' or '.join(map(repr, KINDS))}, got {name!r:.40}")
    return KINDS[name](**fields)
