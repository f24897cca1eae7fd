"""The report of a detector's evaluation: its figures, and its errors by kind, with pictures."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from levan.arrays import Floats
from levan.errors import InputError
from levan.images.boxes import as_boxes, iou
from levan.images.loading import ImageLike, image_size, load_image
from levan.parallel.threads import thread_map
from levan.report.pages import picture_address, render
from levan.runs.progress import track
from levan.supervised.scores import ERRORS, Corners, Evaluation, LabelResult, Miss, Outcome, RankedDetection

PICTURE_SIZE = 256, 192
MARGIN = 1.25  # how much more than its boxes a picture shows
MOST_PICTURES, MOST_IN_A_STRIP, LEAST_IN_A_STRIP = 720, 12, 6
MISSED = "missed"
_KINDS = *ERRORS, MISSED


@dataclass
class Picture:
    """A crop around a detection and its object. The boxes are left, top, width and height, in percent of it."""

    name: str
    caption: str
    is_shown: bool
    image: ImageLike
    box: Corners | None
    truth: Corners | None
    address: str = ""


@dataclass
class Strip:
    """The errors of one kind. `count` reach the default threshold and `n_under` do not; all cost `gain` in AP."""

    kind: str
    count: int
    n_under: int
    gain: float
    pictures: list[Picture]


def write_report(
    result: Evaluation,
    path: str | os.PathLike[str],
    title: str = "Evaluation",
    *,
    overwrite: bool = False,
    n_jobs: int | None = None,
) -> None:
    """Writes a page that needs no other file. Of very many labels, the worst are those with pictures."""
    n_strips = len(_KINDS) if result.has_boxes else 1
    most = MOST_IN_A_STRIP if len(result.labels) <= 3 else LEAST_IN_A_STRIP
    worst = sorted(result.labels, key=lambda label: result[label].ap)[: MOST_PICTURES // (most * n_strips)]
    sections = {label: _strips(each, most) for label, each in result.labels.items() if label in worst}
    pictures = [picture for strips in sections.values() for strip in strips for picture in strip.pictures]
    for _ in track(thread_map(_crop, pictures, n_jobs), "Drawing errors", len(pictures)):
        pass
    headings, *rows = result.table()
    render(
        "evaluation.html",
        Path(path),
        {"points": lambda share: "\N{EN DASH}" if math.isnan(share) else f"{100 * share:.1f}"},
        overwrite=overwrite,
        title=title,
        result=result,
        headings=headings,
        rows=rows,
        sections=sections,
        totals={kind: sum(each.errors[kind] for each in result.labels.values()) for kind in ERRORS},
        ranked={kind: sum(each.has(kind).sum() for each in result.labels.values()) for kind in ERRORS},
        gains={kind: np.mean([_gain(each, kind) for each in result.labels.values()]) for kind in ERRORS},
        curves=picture_address(result.plot(), quality=88) if result.has_boxes else None,
    )


def _gain(result: LabelResult, kind: str) -> float:
    return result.ap_without(kind) - result.ap_without(None)


def _strips(result: LabelResult, most: int) -> list[Strip]:
    def strip(kind: Outcome, gain: float, most: int) -> Strip:
        is_shown = result.is_shown[result.has(kind)]
        return Strip(kind, int(is_shown.sum()), int((~is_shown).sum()), gain, _pictures(result.detections(kind, most)))

    if not result.n_objects:
        return [strip(Outcome.UNJUDGED, 0, 2 * most)]
    strips = [strip(kind, _gain(result, kind), most) for kind in ERRORS]
    misses = result.misses()
    chosen = np.linspace(0, len(misses) - 1, min(most, len(misses))).astype(int)
    return [*strips, Strip(MISSED, len(misses), 0, 0, [_miss_picture(misses[index]) for index in chosen])]


def _pictures(detections: Sequence[RankedDetection]) -> list[Picture]:
    pictures = []
    for each in detections:
        caption = f"{each.score:+.2f}"
        if each.outcome == Outcome.CONFUSION:
            caption += f", on {each.true_label}"
        elif each.truth:
            caption += f", overlap {math.floor(100 * iou(each.box, each.truth)[0, 0]) / 100:.2f}"
        pictures.append(Picture(_name(each.image), caption, each.is_shown, each.image, each.box, each.truth))
    return pictures


def _miss_picture(miss: Miss) -> Picture:
    caption = "never found" if miss.score is None else f"found at {miss.score:+.2f}"
    return Picture(_name(miss.image), caption, True, miss.image, None, miss.box)


def _name(image: ImageLike) -> str:
    return Path(image).name if isinstance(image, str | os.PathLike) else ""


def _crop(picture: Picture) -> None:
    """Gives the picture its pixels, and moves its boxes into their frame."""
    canvas = Image.new("RGB", PICTURE_SIZE, "grey")
    try:
        size = image_size(picture.image)
        corner, extent = _view(as_boxes([box for box in (picture.box, picture.truth) if box]), size)
        scale = PICTURE_SIZE[0] / extent[0]
        photo = Image.fromarray(load_image(picture.image, math.ceil(max(size) * scale)))
    except InputError:  # the file went away
        picture.box = picture.truth = None
    else:
        held = photo.width / size[0]
        start, end = np.maximum(corner, 0), np.minimum(corner + extent, size)
        width, height = np.maximum((end - start) * scale, 1).round().astype(int).tolist()
        region = np.minimum(np.r_[start, end] * held, photo.size * 2).tolist()
        left, top = ((start - corner) * scale).round().astype(int).tolist()
        canvas.paste(photo.resize((width, height), Image.Resampling.BICUBIC, region), (left, top))
        picture.box, picture.truth = (box and _in_percent(box, corner, extent) for box in (picture.box, picture.truth))
    picture.address = picture_address(canvas)


def _view(boxes: Floats, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """The corner and the size of a region of a picture's shape around the boxes, within the image as far as it fits."""
    low, high = boxes[:, :2].min(axis=0).clip(0, size), boxes[:, 2:].max(axis=0).clip(0, size)
    wanted = np.minimum(np.maximum((high - low) * MARGIN, max(size) / 10), size)
    extent = np.multiply(PICTURE_SIZE, (wanted / PICTURE_SIZE).max())
    spare = size - extent
    return np.where(spare < 0, spare / 2, ((low + high - extent) / 2).clip(0, np.maximum(spare, 0))), extent


def _in_percent(box: Corners, corner: Floats, extent: Floats) -> Corners:
    low, high = ((np.reshape(box, (2, 2)) - corner) / extent).clip(0, 1) * 100
    return tuple(np.r_[low, high - low].round(1).tolist())
