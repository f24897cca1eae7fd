"""Boxes and captions drawn on a picture."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from levan.arrays import Bools, Bytes, Floats
from levan.images.boxes import as_boxes, intersections

_FIRST_COLOURS = ("#ffd60a", "#4cc9f0", "#80ed99", "#ff8fab", "#ff9f1c", "#c8b6ff", "#2ec4b6", "#f8f9fa")
_GOLDEN_ANGLE = 137.5  # degrees of hue, by which no two colours in a long row come close
_MOST_LINES_AWAY = 6  # how far a caption may move from its box's top


def class_colour(class_id: int) -> tuple[int, ...]:
    """The RGB colour of a class, light enough for black text."""
    if class_id < len(_FIRST_COLOURS):
        return ImageColor.getrgb(_FIRST_COLOURS[class_id])
    return ImageColor.getrgb(f"hsl({class_id * _GOLDEN_ANGLE % 360:.0f}, 90%, {68 + class_id % 3 * 8}%)")


def draw_boxes(
    image: Bytes | Image.Image,
    boxes: ArrayLike,
    captions: Sequence[str],
    parts: Sequence[ArrayLike] | Floats | None = None,
    class_ids: Sequence[int] | None = None,
) -> Image.Image:
    """`image` with a captioned frame for each box, the first on top, in the colour of its class.

    A PIL image is drawn on, and an array is copied.
    `parts` holds each box's part boxes, drawn thinner; rows of NaN are left out. No caption covers another: an
    earlier one has first choice, and one that finds no room by its box is left out.
    """
    picture = image if isinstance(image, Image.Image) else Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    line = max(2, round(min(max(picture.size), 2 * min(picture.size)) / 250))
    rows = as_boxes(boxes)
    colours = [class_colour(class_id) for class_id in ([0] * len(rows) if class_ids is None else class_ids)]
    for index in reversed(range(len(rows))):
        for part in as_boxes([] if parts is None else parts[index]):
            _frame(pen, part, colours[index], line // 2)
        _frame(pen, rows[index], colours[index], line)

    taken: list[list[float]] = []
    for box, caption, colour in zip(rows, captions, colours, strict=True):
        if not caption or not np.isfinite(box).all():
            continue
        text = " ".join(caption.split())
        font = _font(6 * line + 1, text.isascii())
        left, top, right, bottom = pen.textbbox((0, 0), text, font)
        places = as_boxes(list(_places(box, right - left + 2 * line, bottom - top + 2 * line, picture.size)))
        if len(free := places[~intersections(places, taken).any(axis=1)]):
            x1, y1, x2, y2 = free[0].tolist()
            taken.append([x1, y1, x2, y2])
            pen.rectangle((x1, y1, x2 - 1, y2 - 1), colour)
            pen.text((x1 + line - left, y1 + line - top), text, "black", font)
    return picture


def tint_masks(picture: Image.Image, masks: Bools, class_ids: Sequence[int]) -> None:
    """Paints each mask, which covers the picture at any size, half in the colour of its class."""
    for mask, class_id in zip(masks[::-1], class_ids[::-1], strict=True):
        opacity = Image.fromarray(mask * np.uint8(128))
        if opacity.size != picture.size:
            opacity = opacity.resize(picture.size, Image.Resampling.BILINEAR)
        if region := opacity.getbbox():
            picture.paste(class_colour(class_id), region, opacity.crop(region))


def _places(box: Floats, width: float, height: float, size: tuple[int, int]) -> Iterator[list[float]]:
    """Where a caption may lie, best first: above the box, then down its inside, then below it, at either side."""
    x1, y1, x2, y2 = map(round, box.tolist())
    inside = [y1 + n * height for n in range(_MOST_LINES_AWAY) if not n or y1 + (n + 1) * height <= y2]
    for top in (y1 - height, *inside, y2 - height, y2):
        for left in (x1, x2 - width):
            x, y = max(0, min(left, size[0] - width)), max(0, min(top, size[1] - height))
            yield [x, y, x + width, y + height]


@lru_cache(maxsize=16)
def _font(size: int, is_ascii: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has few other letters than English ones. matplotlib's has those of most alphabets."""
    if not is_ascii and (package := find_spec("matplotlib")) and package.origin:
        return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    return ImageFont.load_default(size)


def _frame(pen: ImageDraw.ImageDraw, box: Floats, colour: tuple[int, ...], width: int) -> None:
    if np.isfinite(box).all():
        x1, y1, x2, y2 = (round(value) for value in box.tolist())
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=width)
