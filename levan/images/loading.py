"""The one image loader: files, encoded bytes, PIL images and arrays all become upright 8-bit RGB."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from levan.arrays import Bytes
from levan.errors import InputError
from levan.images import depth
from levan.parallel.memory import reserve_memory


@dataclass(frozen=True, eq=False)
class LazyImage:
    """An image whose owner scales it cheaply, such as a video's frame.

    `render` gives upright, C-contiguous RGB bytes of any width and height up to `size`. It holds `nbytes` of memory.
    """

    size: tuple[int, int]
    render: Callable[[tuple[int, int]], Bytes]
    nbytes: int = 0


ImageLike: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any] | LazyImage

MAX_PIXELS, MAX_LENGTH = 128_000_000, 1_000_000
MAX_FILE_BYTES = 1 << 30  # holds the largest image, uncompressed at 16 bits with alpha
# Formats that photos come in. Pillow knows more, some of which it hands to outside programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_ORIENTATION_TAG = 0x0112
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
_REDUCING_GAP = 1.5
_JPEG_BYTES, _DECODING_BYTES = 8, 14  # for each pixel that is decoded


class ImageHeader(NamedTuple):
    """What is known of an image before it is decoded. `size` is the width and height of the upright picture."""

    size: tuple[int, int]
    decodes_reduced: bool

    def decoding_bytes(self, max_side: int | None) -> float:
        """About the most memory that `load_image` takes for it."""
        pixels = self.size[0] * self.size[1]
        if not self.decodes_reduced:
            return _DECODING_BYTES * pixels
        reduction = min(8, max(1, max(self.size) / max_side / 2)) if max_side else 1
        return _JPEG_BYTES * pixels / reduction**2


def load_image(source: ImageLike, max_side: int | None = None) -> Bytes:
    """The pixels of `source` as a C-contiguous (height, width, 3) array, shrunk to `max_side` if they exceed it.

    Transparent pixels lie on white, and an animation gives its first frame. An array is grey, RGB or RGBA, of uint8,
    uint16, or floats from 0 to 1. The result may be `source` itself or read-only: copy it before writing to it.
    """
    if max_side is not None and max_side < 1:
        raise InputError(f"max_side must be at least 1, got {max_side}")
    if isinstance(source, LazyImage):
        return source.render(shrunk_size(source.size, max_side))
    if isinstance(source, np.ndarray):
        size = image_size(source)
        pixels = depth.to_bytes(source)
        if pixels.shape[2:] == (3,):
            return _shrunk_array(np.ascontiguousarray(pixels), shrunk_size(size, max_side))
        source = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    with _decoded(source, max_side) as (image, turn):
        return _upright_array(image, turn)


def load_picture(source: ImageLike, max_side: int | None = None) -> Image.Image:
    """The same pixels as a new PIL image with no metadata, which is quicker than by way of an array."""
    if isinstance(source, LazyImage | np.ndarray):
        return Image.fromarray(load_image(source, max_side))
    with _decoded(source, max_side) as (image, turn):
        picture = image.copy() if turn is None else image.transpose(turn)
    picture.info = {}
    return picture


@contextmanager
def _decoded(source: ImageLike, max_side: int | None) -> Iterator[tuple[Image.Image, Image.Transpose | None]]:
    """A file or a PIL image in RGB at its final size, and the turn that it still needs."""
    with _opened(source) as image, reserve_memory(_header(image, source).decoding_bytes(max_side)):
        turn, size = _TO_UPRIGHT.get(_orientation(image)), shrunk_size(image.size, max_side)
        # A JPEG decodes at a half, a quarter or an eighth of its size for that much less work.
        draft = image.draft(None, size) if size != image.size and image is not source else None
        image = _to_rgb(image, source)
        if image.size != size and draft:
            image = image.resize(size, Image.Resampling.BICUBIC, box=draft[1], reducing_gap=_REDUCING_GAP)
        elif image.size != size:
            upright = image if turn is None else image.transpose(turn)  # first, so that all its forms round alike
            size = shrunk_size(upright.size, max_side)
            factor = _row_factor(upright.height, size[1])
            image, turn = _resized(upright.reduce((1, factor)), upright.height / factor, size), None
        yield image, turn


def load_scaled(source: ImageLike, size: tuple[int, int], side: int) -> Bytes:
    """The pixels of an image of this `size`, shrunk or enlarged to a longer side of `side`."""
    if side <= max(size):
        return load_image(source, side)
    width, height = (round(length * side / max(size)) for length in size)
    return _upright_array(Image.fromarray(load_image(source)).resize((width, height), Image.Resampling.BICUBIC), None)


def image_header(source: ImageLike) -> ImageHeader:
    if isinstance(source, LazyImage):
        return ImageHeader(_checked_size(*source.size), True)
    if isinstance(source, np.ndarray):
        if source.ndim < 2 or source.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(f"an image must have shape (height, width) or (height, width, 1|3|4), got {source.shape}")
        return ImageHeader(_checked_size(source.shape[1], source.shape[0]), False)
    with _opened(source) as image:
        return _header(image, source)


def image_size(source: ImageLike) -> tuple[int, int]:
    """The width and height of the upright image, without decoding it."""
    return image_header(source).size


def shrunk_size(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """The width and height that `load_image` gives an image of this size."""
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def held_bytes(source: ImageLike) -> int:
    """The memory that `source` takes as it is."""
    if isinstance(source, Image.Image):
        return 4 * source.width * source.height
    return len(source) if isinstance(source, bytes) else getattr(source, "nbytes", 0)


def image_name(source: ImageLike) -> str:
    """What messages call it."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"


def rereadable(source: ImageLike) -> ImageLike:
    """`source`, or its content if it is a pipe, which can be opened only once."""
    with suppress(OSError):  # which loading reports
        if isinstance(source, str | os.PathLike) and Path(source).is_fifo():
            with Path(source).open("rb") as pipe:
                return pipe.read(MAX_FILE_BYTES + 1)
    return source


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
    name = image_name(source)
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
        if n_bytes and name.lower().endswith((".heic", ".heif")):
            cause = "HEIC is not a supported format; export it as JPEG"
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


def _header(image: Image.Image, source: ImageLike) -> ImageHeader:
    size = (image.height, image.width) if _orientation(image) >= 5 else image.size
    # A progressive JPEG holds all its coefficients, at whatever size it is decoded.
    is_plain_jpeg = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
    return ImageHeader(size, is_plain_jpeg and image is not source)


def _row_factor(height: int, new_height: int) -> int:
    """How many rows to average into one before resampling, which costs much less and looks the same."""
    return max(1, int(height / new_height / _REDUCING_GAP))


def _resized(image: Image.Image, height: float, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.BICUBIC, (0, 0, image.width, height), _REDUCING_GAP)


def _shrunk_array(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    height, width, _ = pixels.shape
    if size == (width, height):
        return pixels
    if (factor := _row_factor(height, size[1])) > 1:
        # As one wide grey picture, Pillow reads the array in place.
        rows = Image.fromarray(pixels.reshape(height, 3 * width)).reduce((1, factor))
        pixels = np.asarray(rows).reshape(-1, width, 3)
    return _upright_array(_resized(Image.fromarray(pixels), height / factor, size), None)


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


def _to_rgb(image: Image.Image, source: ImageLike) -> Image.Image:
    if image.mode == "F":
        image = Image.fromarray(depth.to_bytes(np.asarray(image)))
    elif image.mode.startswith("I"):
        image = depth.from_deep_grey(image)
    elif image is not source and depth.has_deep_colour(image):
        with _opened(source) as twin:
            image = depth.from_deep_colour(image, twin)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
