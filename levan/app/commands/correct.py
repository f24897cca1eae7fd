"""`levan correct`."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from levan.app.commands.learn import Boxes
from levan.app.commands.relearn import Run
from levan.errors import InputError

if TYPE_CHECKING:
    from levan.webly.run.corrections import Corrections

logger = logging.getLogger(__name__)

PHOTO_AND_BOX = "PHOTO:X1,Y1,X2,Y2"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeatable.")


def command(
    run: Run,
    drop_phrase: Annotated[list[str] | None, _option("PHRASE", "Leave a phrase out.")] = None,
    drop_component: Annotated[list[int] | None, _option("N", "Leave out the report's component N.")] = None,
    drop_photo: Annotated[list[Path] | None, _option("PHOTO", "Leave out a photo, or a background photo.")] = None,
    box: Annotated[list[str] | None, _option(PHOTO_AND_BOX, "A true box, in pixels; give all of a photo's.")] = None,
    false_alarm: Annotated[list[str] | None, _option(PHOTO_AND_BOX, "A wrong detection, in pixels.")] = None,
    boxes: Boxes = None,
    undo: Annotated[list[int] | None, _option("N", "Remove the correction that is listed as N.")] = None,
) -> None:
    """Correct a run, and list its corrections. `levan relearn` then applies them."""
    from levan.webly.run.corrections import Corrections

    corrections = Corrections(run)
    before = list(corrections)
    with corrections.all_or_none():
        for index in sorted(set(undo or ()), reverse=True):
            corrections.undo(index)
        for phrase in drop_phrase or ():
            corrections.drop_phrase(phrase)
        for number in drop_component or ():
            corrections.drop_component(number)
        for photo in drop_photo or ():
            corrections.drop_photo(photo)
        for dataset in boxes or ():
            corrections.add_boxes(dataset)
        _add_boxes(corrections, box or [], false_alarm or [])
    for index, correction in enumerate(corrections):
        print(f"{index}\t{correction}")
    if list(corrections) != before:
        logger.info("To apply them: levan relearn %s", run)


def _add_boxes(corrections: "Corrections", true_boxes: list[str], false_alarms: list[str]) -> None:
    by_photo = defaultdict(list)
    for photo, corners in map(_photo_and_box, true_boxes):
        by_photo[photo.resolve()].append(corners)
    for photo, rows in by_photo.items():
        corrections.set_boxes(photo, rows)
    for photo, corners in map(_photo_and_box, false_alarms):
        corrections.mark_false_alarm(photo, corners)


def _photo_and_box(text: str) -> tuple[Path, list[float]]:
    photo, _, corners = text.rpartition(":")
    try:
        x1, y1, x2, y2 = map(float, corners.split(","))
    except ValueError as error:
        raise InputError(f"expected {PHOTO_AND_BOX}, got {text!r}") from error
    return Path(photo), [x1, y1, x2, y2]
