"""Filters and deformation costs as pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from levan.arrays import Floats

if TYPE_CHECKING:
    from levan.dpm.model import Component

CELL = 15  # pixels to a part cell; a root cell has twice as many
_GAP = 10
_PAPER, _INK, _FRAME = "white", "black", "#4cc9f0"


def filter_picture(weights: Floats, cell: int = 20) -> Image.Image:
    """The edges that a filter looks for: in each cell a stroke per orientation, as bright as its positive weight."""
    strengths = _strengths(weights)
    return _strokes(strengths, cell, strengths.max())


def component_picture(component: "Component") -> Image.Image:
    """Side by side: the root, the parts where they rest, and the cost of moving each part (brighter is dearer)."""
    root = filter_picture(component.root, 2 * CELL).convert("RGB")
    if not len(component.parts):
        return root
    parts, costs = root.point(lambda value: value // 3), Image.new("RGB", root.size)
    strengths = _strengths(component.parts)
    rows, columns = component.parts.shape[1:3]
    # A cost is of d = anchor - placement, so it is drawn at -d from the part's centre.
    dy, dx = (np.linspace(cells / 2, -cells / 2, cells * CELL) for cells in (rows, columns))
    bowls = [a * dx**2 + b * dx + (c * dy**2 + d * dy)[:, None] for a, b, c, d in component.deformations]
    low, span = np.min(bowls), np.ptp(bowls) or 1
    corners = (component.anchors * CELL).tolist()
    for (x, y), strength, bowl in zip(corners, strengths, bowls, strict=True):
        parts.paste(_strokes(strength, CELL, strengths.max()), (x, y))
        costs.paste(Image.fromarray((255 * np.sqrt((bowl - low) / span)).astype(np.uint8)), (x, y))
    picture = Image.new("RGB", (3 * root.width + 2 * _GAP, root.height), _PAPER)
    for index, panel in enumerate((root, parts, costs)):
        for x, y in corners if index else ():
            ImageDraw.Draw(panel).rectangle((x, y, x + columns * CELL - 1, y + rows * CELL - 1), outline=_FRAME)
        picture.paste(panel, (index * (root.width + _GAP), 0))
    return picture


def contact_sheet(pictures: Sequence[Image.Image], captions: Sequence[str]) -> Image.Image:
    """The pictures under their captions, in as many columns as keep the sheet from growing very tall."""
    font, line = ImageFont.load_default(16), 24
    width = _GAP + max(*(p.width for p in pictures), *(round(font.getlength(caption)) for caption in captions))
    columns = max(1, round((sum(p.height for p in pictures) / width / 2) ** 0.5))
    rows = [range(start, min(start + columns, len(pictures))) for start in range(0, len(pictures), columns)]
    tops = np.cumsum([_GAP] + [line + max(pictures[index].height for index in row) + _GAP for row in rows]).tolist()
    sheet = Image.new("RGB", (_GAP + columns * width, tops[-1]), _PAPER)
    for row, top in zip(rows, tops, strict=False):
        for column, index in enumerate(row):
            ImageDraw.Draw(sheet).text((_GAP + column * width, top), captions[index], _INK, font)
            sheet.paste(pictures[index], (_GAP + column * width, top + line))
    return sheet


def _strengths(weights: Floats) -> Floats:
    """What an edge of each of the 9 orientations earns: its unsigned weight, and that of its better contrast."""
    return np.asarray((weights[..., 18:27] + np.maximum(weights[..., :9], weights[..., 9:18])).clip(0))


def _strokes(strengths: Floats, cell: int, brightest: float) -> Image.Image:
    # Bin k holds gradients at 20k degrees, with y pointing down. Its edge is the line at right angles to that.
    y, x = np.mgrid[:cell, :cell] - (cell - 1) / 2
    angles = np.radians(20 * np.arange(9))[:, None, None]
    glyphs = (1.1 - np.abs(x * np.cos(angles) + y * np.sin(angles))).clip(0, 1) * (np.hypot(x, y) <= cell / 2)
    cells = (strengths[..., None, None] * glyphs).max(axis=2) / (brightest or 1)
    pixels = cells.transpose(0, 2, 1, 3).reshape(len(strengths) * cell, -1)
    return Image.fromarray((255 * (1.3 * pixels).clip(0, 1) ** 1.5).astype(np.uint8))
