"""Pixels of more than 8 bits, brought to bytes.

Cameras of 10 to 14 bits store their values in 16 without saying so, and a thermal camera uses a narrow band of even
those. So the scale is taken from the values.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from levan.arrays import Bytes
from levan.errors import InputError

_PHOTOMETRIC_TAG = 0x0106
_FEWEST_LEVELS = 128  # a picture that would be left with fewer is stretched
_STRAY_PERCENT = 0.1  # of the pixels at either end, which may be dead or stuck
_SAMPLE_SIDE = 500
# Pillow keeps the high byte of each colour. Told that the byte order is the other one, it keeps the low byte.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}


def to_bytes(array: NDArray[Any]) -> Bytes:
    """An image of uint8, uint16 or floats from 0 to 1, as uint8."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.itemsize == 2:
        if array.shape[2:] == (4,):
            alpha = array[..., 3]
            return np.dstack([_from_words(array[..., :3]), np.asarray(alpha >> _spare_bits(alpha), np.uint8)])
        return _from_words(array)
    if array.dtype.kind != "f":
        raise InputError(f"an image array must be uint8, uint16 or float, got {array.dtype}")
    low, high = array.min(), array.max()
    if not (low > -0.002 and high < 1.002):  # what still rounds to a byte
        raise InputError(f"a float image must lie in 0..1, got {low:g}..{high:g}; if it is 0..255, convert it to uint8")
    return np.asarray(np.rint(array * np.float32(255)).clip(0, 255), np.uint8)


def from_deep_grey(image: Image.Image) -> Image.Image:
    """A picture of 16 or 32 bits, which Pillow's own conversion would clip at 255, as one of 8."""
    values = np.asarray(image)
    low, high = values.min(), values.max()
    if low < 0 or high > 65535:
        raise InputError(f"it has signed or 32-bit values, {low}..{high}, on no known scale; convert it to 8 bits")
    grey = _from_words(values.astype(np.uint16))
    if getattr(image, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == 0:  # white is zero, which Pillow heeds only up to 8 bits
        grey = ~grey
    if (transparent := image.info.get("transparency")) is not None:
        grey[values == transparent] = 255
    return Image.fromarray(grey)


def has_deep_colour(image: Image.Image) -> bool:
    """Whether a file that is not yet decoded has 16 bits for each colour."""
    tiles = getattr(image, "tile", None)
    layout, _, depth = str(_raw_mode(tiles[0].args)).partition(";") if tiles else ("", "", "")
    return layout in ("RGB", "RGBA", "RGBX") and depth in _OTHER_ORDER


def from_deep_colour(image: Image.Image, twin: Any) -> Image.Image:
    """Such a picture as one of 8 bits. `twin` is the same file, opened again."""

    def other_order(arguments: Any) -> Any:
        layout, _, depth = _raw_mode(arguments).partition(";")
        mode = f"{layout};{_OTHER_ORDER[depth]}"
        return mode if isinstance(arguments, str) else (mode, *arguments[1:])

    twin.tile = [tile._replace(args=other_order(tile.args)) for tile in twin.tile]
    return Image.fromarray(to_bytes(np.asarray(image).astype(np.uint16) << 8 | np.asarray(twin)))


def _raw_mode(arguments: Any) -> Any:
    return arguments[0] if isinstance(arguments, tuple) and arguments else arguments


def _spare_bits(values: NDArray[Any]) -> int:
    return max(0, int(values.max()).bit_length() - 8)


def _from_words(values: NDArray[Any]) -> Bytes:
    """The top 8 of the bits that are in use; or the band of values that is, stretched, if that loses much less."""
    sample = values[:: 1 + values.shape[0] // _SAMPLE_SIDE, :: 1 + values.shape[1] // _SAMPLE_SIDE]
    shift = _spare_bits(values)
    if shift and sample.any() and not ((sample % 257).any() and (sample % 256).any()):  # it was widened from 8 bits
        return np.asarray(values >> 8, np.uint8)
    low, high = float(values.min()), float(values.max())
    inner_low, inner_high = np.percentile(sample, [_STRAY_PERCENT, 100 - _STRAY_PERCENT])
    if (span := inner_high - inner_low) > 0:
        low, high = max(low, inner_low - span / 2), min(high, inner_high + span / 2)
    if not shift or not 0 < high - low < _FEWEST_LEVELS << shift:
        return np.asarray(values >> shift, np.uint8)
    table = np.rint((np.arange(65536) - low) * 255 / (high - low)).clip(0, 255).astype(np.uint8)
    return np.asarray(table[values])
