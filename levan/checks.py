"""Checks of the settings that users give."""

import sys
from numbers import Integral
from typing import Any

from levan.errors import InputError


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """`value` if it is an integer within the bounds; otherwise an error that names the setting."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, got {value!r:.40}")
    return int(value)


def check_positive(owner: object, kind: type, *names: str) -> None:
    """Refuses a parameter that is not a finite number of this kind above zero."""
    largest = sys.maxsize if kind is Integral else sys.float_info.max
    for name in names:
        value: Any = getattr(owner, name)
        if not (isinstance(value, kind) and 0 < value <= largest):  # type: ignore[operator]
            noun = "integer" if kind is Integral else "number"
            raise InputError(f"{name} must be a positive {noun}, got {value!r:.40}")
