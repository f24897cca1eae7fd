"""The report of a codebook: each word's concepts as patches, and response maps as in figure 4 of the paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageOps

from levan.arrays import Bytes, Floats
from levan.codebook.gallery import ResponseMap, WordExamples
from levan.report.pages import picture_address, render

_PATCH, _BAR, _GAP, _HEIGHT = 56, 6, 2, 104  # pixels
_GRID = 32  # cells along a response map


@dataclass(frozen=True)
class WordCard:
    """A word, the notes on its data, and the addresses of its two pictures."""

    word: str
    notes: Mapping[str, Any]
    patches: str
    maps: str


def word_card(examples: WordExamples) -> WordCard:
    return WordCard(examples.word, examples.notes, patch_sheet(examples.patches), response_sheet(examples.maps))


def write_report(path: Path, title: str, cards: Sequence[WordCard], notice: str = "", overwrite: bool = False) -> None:
    render("concepts.html", path, overwrite=overwrite, title=title, cards=cards, notice=notice)


def patch_sheet(rows: Sequence[Sequence[tuple[Bytes, Floats]]]) -> str:
    """A column for each concept, under its colour. A patch is an image, and a box in fractions of it."""
    step = _PATCH + _GAP
    sheet = Image.new("RGB", (step * len(rows[0]), _BAR + step * len(rows)), "white")
    for row, patches in enumerate(rows):
        for concept, (pixels, box) in enumerate(patches):
            left, top, right, bottom = np.rint(box * (pixels.shape[1::-1] * 2)).astype(int)
            patch = Image.fromarray(pixels[top:bottom, left:right]).resize((_PATCH, _PATCH), Image.Resampling.BILINEAR)
            sheet.paste(patch, (step * concept, _BAR + _GAP + step * row))
            sheet.paste(_colour(concept), (step * concept, 0, step * concept + _PATCH, _BAR))
    return picture_address(sheet)


def response_sheet(maps: Sequence[ResponseMap]) -> str:
    """Each image, then the concepts of its positive patches, then the classifier's response."""
    pictures = []
    for each in maps:
        pixels, boxes, scores, concepts = each.pixels, each.boxes, each.scores, each.concepts
        size = round(_HEIGHT * min(1.5, pixels.shape[1] / pixels.shape[0])), _HEIGHT
        photo = Image.fromarray(pixels).resize(size, Image.Resampling.BOX)
        marked = photo.convert("L").point(lambda value: value // 2).convert("RGB")
        pen, is_positive = ImageDraw.Draw(marked), scores > 0
        for (x, y), concept in zip(
            ((boxes[:, :2] + boxes[:, 2:]) / 2 * size)[is_positive].tolist(), concepts[is_positive], strict=True
        ):
            pen.rectangle((x - 1.5, y - 1.5, x + 1.5, y + 1.5), _colour(int(concept)))
        across, down = (_covered(boxes[:, i], boxes[:, i + 2]) for i in (0, 1))
        n_covering = (down.T @ across).clip(1)
        mean = (down.T * (0.5 + scores / 4).clip(0, 1)) @ across / n_covering
        heat = Image.fromarray((255 * mean).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
        pictures += [photo, marked, ImageOps.colorize(heat, "#000020", "#ffff60", "#c02060")]
    lefts = np.cumsum([0, *(picture.width + _GAP * (5 if i % 3 == 2 else 1) for i, picture in enumerate(pictures))])
    sheet = Image.new("RGB", (int(lefts[-1]), _HEIGHT), "white")
    for picture, left in zip(pictures, lefts.tolist(), strict=False):
        sheet.paste(picture, (left, 0))
    return picture_address(sheet)


def _covered(starts: Floats, ends: Floats) -> Floats:
    """1 where a span covers a cell. The rim that no span reaches counts as its neighbour."""
    places = ((np.arange(_GRID) + 0.5) / _GRID).clip(starts.min(), ends.max())
    return ((starts[:, None] <= places) & (places <= ends[:, None])).astype(float)


def _colour(concept: int) -> tuple[int, ...]:
    return ImageColor.getrgb(f"hsl({concept * 137 % 360}, 90%, {45 + concept % 3 * 12}%)")
