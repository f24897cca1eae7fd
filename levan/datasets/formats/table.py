"""A CSV file with one box a row, as scripts, spreadsheets, Roboflow and Open Images save it."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from levan.datasets.entries import COMMENT, UNNAMED, Entry, Shape, from_centre, to_angle, to_flag, to_number
from levan.datasets.finding import IMAGE_NAME
from levan.errors import InputError
from levan.files.tables import plain_text

# The headings that each column goes by, in lower case and without punctuation; an earlier one wins.
_HEADINGS = {
    "image": "imagepath filepath path filename imagename imagefile image file img imageid frame",
    "label": "classname labelname categoryname label class category name object",
    "x1": "xmin x1 xtl left minx bboxx x",
    "y1": "ymin y1 ytl top miny bboxy y",
    "x2": "xmax x2 xbr right maxx",
    "y2": "ymax y2 ybr bottom maxy",
    "x3": "x3",
    "y3": "y3",
    "x4": "x4",
    "y4": "y4",
    "xc": "xcenter xcentre centerx centrex cx xc",
    "yc": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "image width": "imagewidth imgwidth imgw width",
    "image height": "imageheight imgheight imgh height",
    "rotation": "rotation",
    "difficult": "difficult ignore",
    "crowd": "iscrowd isgroupof crowd",
    "split": "split subset set",
    "score": "score confidence conf",
}
_GEOMETRIES = (
    ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
    ("x1", "y1", "x2", "y2"),
    ("x1", "y1", "width", "height"),
    ("xc", "yc", "width", "height"),
)
_HEADLESS = ("image", "x1", "y1", "x2", "y2", "label")  # RetinaNet's form
_LIKE_A_LABEL = re.compile("label|class|categ|type|species|kind|^(cls|tags?|target)$")
_NO_LABEL = re.compile(
    r"id$|url|link|date|time|source|annotat|author|user|licen|note|comment|path|file|folder|image|format|pose|^is"
    r"|occlu|trunc|verif|phrase|error|unnamed|^(index|fold|area|depth|)$"
)
_NUMBER = re.compile(r"[-+\d.,eE\s']*")
_TITLE_ROWS = 20
_THOUSANDS = re.compile(r"-?[1-9]\d?,\d{3}(\.\d*)?")
NO_BOXES = "has no rows under headings like filename, label, xmin, ymin, xmax, ymax"

Row = dict[str, str]


class _Table(NamedTuple):
    """The cells of each line under the headings by its number, and which column holds what."""

    lines: dict[int, list[str]]
    headings: list[str]
    columns: dict[str, int]
    geometry: tuple[str, ...]


def has_boxes(start: str) -> bool:
    """Whether the first lines of a file are those of a table of boxes."""
    try:
        return _table(start) is not None
    except InputError:
        return False


def parse(path: Path, data: bytes, class_names: Mapping[str, str]) -> list[Entry]:
    """`class_names` gives the names of Open Images' labels, such as /m/03k3r."""
    if (table := _table(data.decode("utf-8-sig"))) is None:
        raise InputError(f"it {NO_BOXES}")
    columns = table.columns if "label" in table.columns else table.columns | _unknown_label_column(table)
    rows = {number: _row(number, cells, columns, len(table.headings)) for number, cells in table.lines.items()}
    numeric = [*table.geometry, *columns.keys() & {"image width", "image height", "rotation", "score"}]
    read_number = _number_reader([row[key] for row in rows.values() for key in numeric])
    has_labels = any(row.get("label") for row in rows.values())
    entries: dict[tuple[str, str], Entry] = {}
    for number, row in rows.items():
        name, split, label = plain_text(row["image"]), row.get("split", ""), plain_text(row.get("label", ""))
        if not name:
            raise InputError(f"line {number} names no image")
        values = {key: read_number(row[key], f"{key} on line {number}") for key in numeric if row[key]}
        if (split, name) not in entries:
            size = values.get("image width", 0), values.get("image height", 0)
            entries[split, name] = Entry([name], [], size, split)
        if not label and not values.keys() & table.geometry[:2]:
            continue  # an image with no objects
        if has_labels and not label:
            raise InputError(f"line {number} has a box but no label")
        entries[split, name].shapes.append(
            _shape(class_names.get(label, label) or UNNAMED, row, values, table.geometry)
        )
    return list(entries.values())


def _shape(label: str, row: Row, values: dict[str, float], geometry: tuple[str, ...]) -> Shape:
    points = [to_number(values.get(key), key) for key in geometry]
    if "xc" in geometry:
        points[:] = from_centre(*points)
    elif "width" in geometry:
        points[2:] = points[0] + points[2], points[1] + points[3]
    return Shape(
        label,
        points,
        difficult=to_flag(row.get("difficult")),
        crowd=to_flag(row.get("crowd")),
        rotation=to_angle(values.get("rotation")),
        score=to_number(values.get("score"), "score"),
    )


def _table(text: str) -> _Table | None:
    """The separator is the one that yields headings."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            numbered = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from error
        lines = {number: cells for number, cells in numbered if any(cells) and not COMMENT.match(cells[0])}
        first = list(lines.items())[: _TITLE_ROWS + 1]
        for index, (number, cells) in enumerate(first[:_TITLE_ROWS]):
            headings = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
            columns = _columns(headings, first[index + 1][1] if index + 1 < len(first) else [])
            if geometry := next((names for names in _GEOMETRIES if columns.keys() >= {"image", *names}), None):
                if "width" in geometry and columns.get("image width") == columns["width"]:
                    del columns["image width"]
                body = {later: row for later, row in lines.items() if later > number and row != cells}
                return _Table(body, headings, columns, geometry)
        if lines and all(len(row) == 6 and re.fullmatch(r"[-\d.]*", "".join(row[1:5])) for row in lines.values()):
            return _Table(lines, list(_HEADLESS), {key: index for index, key in enumerate(_HEADLESS)}, _GEOMETRIES[1])
    return None


def _columns(headings: list[str], first_row: list[str]) -> dict[str, int]:
    """Where each known column lies. Cells that name images mark that column, whatever its heading."""
    matches = {key: [name for name in names.split() if name in headings] for key, names in _HEADINGS.items()}
    columns = {key: headings.index(names[0]) for key, names in matches.items() if names}
    naming = [index for index, cell in enumerate(first_row[: len(headings)]) if IMAGE_NAME.search(cell)]
    if naming and columns.get("image") not in naming and not re.search("url|link|mask", headings[naming[0]]):
        columns = {key: index for key, index in columns.items() if index != naming[0]} | {"image": naming[0]}
    return columns


def _unknown_label_column(table: _Table) -> dict[str, int]:
    """The one spare column whose heading is like a label's, or else the one that holds words, if there is any."""
    spare = {index: name for index, name in enumerate(table.headings) if index not in table.columns.values()}
    candidates = [index for index, name in spare.items() if _LIKE_A_LABEL.search(name)]
    if len(candidates) != 1:
        wordy = {index for row in table.lines.values() for index, cell in enumerate(row) if not _NUMBER.fullmatch(cell)}
        others = [index for index, name in spare.items() if not _NO_LABEL.search(name)]
        candidates = [index for index in candidates or others if index in wordy] or candidates
    if len(candidates) > 1:
        names = " or ".join(spare[index] for index in candidates)
        raise InputError(f"the labels could be in the column {names}: head the right one `label`")
    return {"label": candidates[0]} if candidates else {}


def _row(number: int, cells: list[str], columns: dict[str, int], width: int) -> Row:
    if any(cells[width:]):
        raise InputError(f"line {number} has more cells than there are headings")
    return {key: cells[index] if index < len(cells) else "" for key, index in columns.items()}


def _number_reader(cells: list[str]) -> Callable[[str, str], float]:
    """Reads 12,5 as a decimal. Whether 1,250 is one too, the other cells must show, or it is refused."""
    commas_are_decimal = any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
    points_are_decimal = any(re.fullmatch(r"[-\d,]*\.(\d\d?|\d{4,})", cell) for cell in cells)

    def read(cell: str, what: str) -> float:
        if cell.isdecimal():
            return float(cell)
        cell = re.sub(r"(?<=\d)[\s'](?=\d{3}\b)", "", cell)
        if commas_are_decimal:  # and then the point in 1.250 marks thousands
            return to_number(re.sub(r"^([1-9]\d?)\.(?=\d{3}\b)", r"\1", cell).replace(",", "."), what)
        if "," in cell and not points_are_decimal:
            raise InputError(f"{what} must be a number with no mark for thousands, got {cell!r}")
        return to_number(cell.replace(",", ""), what)

    return read
