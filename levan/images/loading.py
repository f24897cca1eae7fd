"""The one image loader: files, encoded bytes, PIL images and arrays all become upright 8-bit RGB."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from levan.arrays import Bytes
from levan.errors import InputError

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_PIXELS, MAX_LENGTH = 128_000_000, 1_000_000
MAX_FILE_BYTES = 1 << 30  # holds the largest image, uncompressed at 16 bits with alpha
# Formats that photos come in. Pillow knows more, some of which it hands to outside programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_ORIENTATION_TAG, _PHOTOMETRIC_TAG = 0x0112, 0x0106
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The turns that make rows of columns, and those that put the last rows or columns on top.
_SIDEWAYS, _BOTTOM_UP = ({_TO_UPRIGHT[tag] for tag in tags} for tags in ((5, 6, 7, 8), (3, 4, 7, 8)))
_STRIP_PIXELS = 200_000


def load_image(source: ImageLike, max_side: int | None = None) -> Bytes:
    """The pixels of `source` as a C-contiguous (height, width, 3) array, shrunk to `max_side` if they exceed it.

    Transparent pixels lie on white, and an animation gives its first frame. An array is grey, RGB or RGBA, of uint8,
    uint16, or floats from 0 to 1. The result may be `source` itself or read-only: copy it before writing to it.
    """
    if max_side is not None and max_side < 1:
        raise InputError(f"max_side must be at least 1, got {max_side}")
    if isinstance(source, np.ndarray):
        size = image_size(source)
        pixels = _to_bytes(source)
        if pixels.shape[2:] == (3,) and _shrunk(size, max_side) == size:
            return np.ascontiguousarray(pixels)
        source = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    with _opened(source) as image:
        turn, size = _TO_UPRIGHT.get(_orientation(image)), _shrunk(image.size, max_side)
        # A JPEG decodes at a half, a quarter or an eighth of its size for that much less work.
        draft = image.draft(None, size) if size != image.size and image is not source else None
        image = _to_rgb(image)
        if image.size != size:
            if turn is not None and not draft:  # resizing then rounds as it does for the upright picture
                image, turn = image.transpose(turn), None
                size = _shrunk(image.size, max_side)
            image = image.resize(size, Image.Resampling.BICUBIC, box=draft[1] if draft else None)
        return _upright_array(image, turn)


def image_size(source: ImageLike) -> tuple[int, int]:
    """The width and height of the upright image, without decoding it."""
    if isinstance(source, np.ndarray):
        if source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(f"an image must have shape (height, width) or (height, width, 1|3|4), got {source.shape}")
        return _checked_size(source.shape[1], source.shape[0])
    with _opened(source) as image:
        return (image.height, image.width) if _orientation(image) >= 5 else image.size


def image_orientation(source: ImageLike) -> int:
    """The EXIF orientation that `load_image` undoes: 1 is upright, and from 5 to 8 rows and columns trade places."""
    with _opened(source) as image:
        return _orientation(image)


def portable(source: ImageLike) -> ImageLike:
    """The same image in a form that can go to another process. What cannot be read stays unreadable."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    try:
        return source if isinstance(source, bytes | np.ndarray) else load_image(source)
    except InputError:
        return b""


@contextmanager
def _opened(source: ImageLike) -> Iterator[Image.Image]:
    """Opens `source`, and turns whatever goes wrong while it is in use into an error that names it."""
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise InputError(f"an image must be a path, a PIL image or a NumPy array, got {type(source).__name__}")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        if isinstance(source, Image.Image):
            _checked_size(*source.size)
            yield source
            return
        n_bytes = len(source) if isinstance(source, bytes) else os.stat(name).st_size  # noqa: PTH116 (it is quicker)
        if n_bytes > MAX_FILE_BYTES:
            raise InputError(f"it has {n_bytes:,} bytes, over the limit of {MAX_FILE_BYTES:,}")
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else name, formats=FORMATS) as image:
            _checked_size(*image.size)
            image.filename = ""  # or Pillow maps the file into memory, which scrambles a TIFF that lies on its side
            yield image
    except UnidentifiedImageError as error:
        cause = "it is not an image in a supported format" if n_bytes else "it is empty"
        raise InputError(f"cannot read {name}: {cause}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"cannot read {name}: it is over the limit of {MAX_PIXELS:,} pixels") from error
    except MemoryError as error:
        raise InputError(f"cannot read {name}: there is not enough memory to decode it") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or f'it is cut off or damaged: {error}'}") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged data
        raise InputError(f"cannot read {name}: {error}") from error


def _checked_size(width: int, height: int) -> tuple[int, int]:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"an image must have 1 to {MAX_PIXELS:,} pixels, got {width}x{height}")
    if max(width, height) > MAX_LENGTH:
        raise InputError(f"an image may be at most {MAX_LENGTH:,} pixels long, got {width}x{height}")
    return width, height


def _shrunk(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _orientation(image: Image.Image) -> int:
    if image.format != "TIFF":  # which Pillow turns upright itself
        with suppress(Exception):  # damaged metadata must not cost the picture
            # The base method reads the header only, where PNG's own would decode the pixels.
            if (orientation := Image.Image.getexif(image).get(_ORIENTATION_TAG, 1)) in _TO_UPRIGHT:
                return int(orientation)
    return 1


def _upright_array(image: Image.Image, turn: Image.Transpose | None) -> Bytes:
    """Pillow copies twice on the way to an array, and once more to turn. A strip at a time, that stays in cache."""
    if image.width * image.height <= _STRIP_PIXELS:
        return np.asarray(image if turn is None else image.transpose(turn))
    is_sideways = turn in _SIDEWAYS
    width, height = image.size[::-1] if is_sideways else image.size
    pixels, step = np.empty((height, width, 3), np.uint8), -(-_STRIP_PIXELS // width)
    for top in range(0, height, step):
        bottom = min(top + step, height)
        start, end = (height - bottom, height - top) if turn in _BOTTOM_UP else (top, bottom)
        strip = image.crop((start, 0, end, width) if is_sideways else (0, start, width, end))
        pixels[top:bottom] = np.asarray(strip if turn is None else strip.transpose(turn))
    return pixels


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    elif image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion would clip at 255
        image = _from_deep_grey(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_deep_grey(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    if image.mode == "I" and image.format != "PPM":  # 32 bits, of which any number may be in use
        low, high = values.min(), values.max()
        if low < 0 or high > 65535:
            raise InputError(f"it has signed or 32-bit values, {low}..{high}, on no known scale; convert it to 8 bits")
    grey = _to_bytes(values.astype(np.uint16))
    if getattr(image, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == 0:  # white is zero, which Pillow heeds only up to 8 bits
        grey = ~grey
    if (transparent := image.info.get("transparency")) is not None:
        grey[values == transparent] = 255
    return Image.fromarray(grey)


def _to_bytes(array: NDArray[Any]) -> Bytes:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.itemsize == 2:
        if 0 < (high := array.max()) < 256:  # which would be all black
            raise InputError(f"16-bit values that end at {high} are on no known scale; convert the image to 8 bits")
        return np.asarray(array >> 8, np.uint8)
    if array.dtype.kind != "f":
        raise InputError(f"an image array must be uint8, uint16 or float, got {array.dtype}")
    low, high = array.min(), array.max()
    if not (low > -0.002 and high < 1.002):  # what still rounds to a byte
        raise InputError(f"a float image must lie in 0..1, got {low:g}..{high:g}; if it is 0..255, convert it to uint8")
    return np.asarray(np.rint(array * np.float32(255)).clip(0, 255), np.uint8)
