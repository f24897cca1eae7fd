"""The report of a learning run: one HTML page that needs no other file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from levan.arrays import Floats
from levan.errors import InputError
from levan.images.drawing import draw_boxes
from levan.images.loading import image_size, load_image
from levan.report.pages import page_text, picture_address
from levan.report.templates import filter_picture
from levan.report.verdict import sentences
from levan.webly.run.results import LEARNED, ComponentResult, Example, Instance, RunResult, Tally

_SIDE = 200  # pixels, of a picture
_BEST, _RANDOM, _WORST = 2, 3, 2  # instances of a component
_SHOWN = 16  # misses, false alarms, and photos that were left out


@dataclass(frozen=True)
class Figure:
    """A photo with one of its instances, or with none, and why it was chosen."""

    example: Example
    instance: Instance | None = None
    kind: str = ""


def report_page(result: RunResult, templates: Sequence[Floats] = ()) -> str:
    """The verdict and the errors behind it, each component's instances, and what became of every phrase and photo."""
    verdict, rng = result.verdict, np.random.default_rng(0)
    left_out = [example for example in result.examples if not example.instances]
    return page_text(
        "run.html",
        {"template": _template, "picture": _picture, "typed": _typed, "sentences": sentences},
        run=result,
        misses=_figures(verdict.misses[:_SHOWN] if verdict else ()),
        false_alarms=_figures(verdict.worst_false_alarms[:_SHOWN] if verdict else ()),
        left_out=_figures(left_out[index] for index in rng.permutation(len(left_out))[:_SHOWN]),
        components=[(component, _sample(component, rng)) for component in result.components],
        parts=[(part, _sample(part, rng)) for part in result.parts],
        templates=templates,
        funnel=_funnel(result),
    )


def _figures(examples: Iterable[Example]) -> list[Figure]:
    return [Figure(example, next(iter(example.instances), None)) for example in examples]


def _sample(component: ComponentResult, rng: np.random.Generator) -> list[Figure]:
    """The best instances, some drawn at random from the rest, and the worst."""
    best, rest = component.instances[:_BEST], component.instances[_BEST:]
    middle, worst = rest[:-_WORST], rest[-_WORST:]
    drawn = [middle[index] for index in np.sort(rng.permutation(len(middle))[:_RANDOM])]
    groups = {"Best": best, "Random": drawn, "Worst": worst}
    return [Figure(example, instance, kind) for kind, pairs in groups.items() for example, instance in pairs]


def _funnel(result: RunResult) -> dict[str, Tally]:
    roots = [root for superngram in result.superngrams for root in superngram.roots]
    steps = {
        "Phrases": _by_fate([each.fate for each in result.phrases], LEARNED),
        "Thumbnails": _sum([each.thumbnails for each in result.phrases if each.thumbnails]),
        "Full images": _sum([each.images for each in result.phrases if each.images]),
        "Roots": _by_fate([root.fate for root in roots], "kept"),
        "Training photos": _by_fate(["" if each.instances else each.note or "no instance" for each in result.examples]),
    }
    return {title: tally for title, tally in steps.items() if tally.found}


def _by_fate(fates: Sequence[str], kept: str = "") -> Tally:
    return Tally(len(fates), dict(Counter(fate for fate in fates if fate != kept)))


def _sum(tallies: Sequence[Tally]) -> Tally:
    dropped = sum((Counter(tally.dropped) for tally in tallies), Counter[str]())
    return Tally(sum(tally.found for tally in tallies), dict(dropped))


def _typed(figure: Figure) -> str:
    """The photo's name, and its box in pixels as `levan correct` takes it."""
    path = figure.example.photo.path
    with suppress(InputError):
        if figure.instance:
            corners = np.multiply(figure.instance.box, np.tile(image_size(path), 2))
            return f"{path.name}:{','.join(f'{corner:.0f}' for corner in corners)}"
    return path.name


def _template(root: Floats) -> str:
    return picture_address(filter_picture(root, max(7, _SIDE // max(root.shape[:2]))))


def _picture(figure: Figure) -> str:
    try:
        pixels = load_image(figure.example.photo.path, _SIDE)
    except InputError:  # the file went away during the run
        return picture_address(Image.new("L", (_SIDE, _SIDE), "grey"))
    boxes = [np.multiply(figure.instance.box, pixels.shape[1::-1] * 2)] if figure.instance else []
    return picture_address(draw_boxes(pixels, boxes, [""] * len(boxes)))
