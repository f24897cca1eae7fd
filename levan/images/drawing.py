"""Boxes and captions drawn on a picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from levan.arrays import Bytes, Floats
from levan.images.boxes import as_boxes

_COLOURS = ("#ffd60a", "#4cc9f0", "#80ed99", "#ff8fab", "#ff9f1c", "#c8b6ff", "#2ec4b6", "#f8f9fa")


def draw_boxes(
    image: Bytes, boxes: ArrayLike, captions: Sequence[str], parts: Sequence[ArrayLike] | Floats | None = None
) -> Image.Image:
    """A copy of `image` with a captioned frame for each box, the first on top.

    `parts` holds each box's part boxes, drawn thinner; rows of NaN are left out. Captions that differ only in a
    closing number share a colour.
    """
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    line = max(2, round(max(picture.size) / 250))
    font = ImageFont.load_default(6 * line + 1)
    kinds = [caption.rstrip("0123456789.%+- ") for caption in captions]
    palette = dict(zip(dict.fromkeys(kinds), _COLOURS * len(kinds), strict=False))
    rows = list(enumerate(as_boxes(boxes)))[::-1]
    for index, box in rows:
        for part in as_boxes([] if parts is None else parts[index]):
            _frame(pen, part, palette[kinds[index]], line // 2)
        _frame(pen, box, palette[kinds[index]], line)
    for index, box in rows:
        if captions[index]:
            left, top, right, bottom = pen.textbbox((0, 0), captions[index], font)
            width, height = right - left + 2 * line, bottom - top + 2 * line
            x, y = max(0, min(box[0], picture.width - width)), max(0, box[1] - height)
            pen.rectangle((x, y, x + width, y + height), palette[kinds[index]])
            pen.text((x + line - left, y + line - top), captions[index], "black", font)
    return picture


def _frame(pen: ImageDraw.ImageDraw, box: Floats, colour: str, width: int) -> None:
    if np.isfinite(box).all():
        x1, y1, x2, y2 = (round(value) for value in box.tolist())
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=width)
