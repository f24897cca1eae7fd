"""Checks of the settings that users give."""

from math import inf
from numbers import Integral
from typing import Any

from levan.errors import InputError


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """`value` if it is an integer within the bounds; otherwise an error that names the setting."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, got {value!r}")
    return int(value)


def check_positive(owner: object, kind: type, *names: str) -> None:
    """Refuses a parameter that is not a finite number of this kind above zero."""
    for name in names:
        value: Any = getattr(owner, name)
        if not (isinstance(value, kind) and 0 < float(value) < inf):  # type: ignore[arg-type]
            raise InputError(f"{name} must be a positive {'integer' if kind is Integral else 'number'}, got {value!r}")
