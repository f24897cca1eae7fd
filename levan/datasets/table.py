"""A CSV file with one box a row, as scripts and spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from levan.datasets.entries import UNNAMED, Box, Entry, Splits, reading, to_flag, to_number
from levan.datasets.folder import Folder, split_name
from levan.errors import InputError

# The headings that each column goes by, in lower case and without punctuation; an earlier one wins.
_HEADINGS = {
    "image": "imagepath filepath path filename imagename imagefile image file img imageid frame",
    "label": "classname labelname categoryname label class category name object classid categoryid",
    "x1": "xmin x1 xtl left bboxx x",
    "y1": "ymin y1 ytl top bboxy y",
    "x2": "xmax x2 xbr right",
    "y2": "ymax y2 ybr bottom",
    "xc": "xcenter xcentre centerx centrex cx xc",
    "yc": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth w width",
    "height": "bboxheight boxheight h height",
    "difficult": "difficult iscrowd ignore",
    "split": "split subset set",
}
_GEOMETRIES = (("x1", "y1", "x2", "y2"), ("x1", "y1", "width", "height"), ("xc", "yc", "width", "height"))
_HEADLESS = ("image", "x1", "y1", "x2", "y2", "label")  # RetinaNet's form
_TITLE_ROWS = 20
_THOUSANDS = re.compile(r"-?[1-9]\d?,\d{3}(\.\d*)?")
SUFFIXES = ".csv", ".tsv"
NO_BOXES = "has no rows under headings like filename, label, xmin, ymin, xmax, ymax"

Row = dict[str, str]


def find_splits(folder: Folder) -> Splits:
    splits: dict[str, list[Entry]] = defaultdict(list)
    for path in folder.annotations(*SUFFIXES):
        with reading(path) as data:
            table = _table(data.decode("utf-8-sig"))
            if table is None and folder.is_file:
                raise InputError(f"it {NO_BOXES}")
            for split, entry in _entries(folder, path, *table) if table else ():
                splits[split].append(entry)
    return dict(splits)


def _table(text: str) -> tuple[dict[int, Row], tuple[str, ...]] | None:
    """The rows by line number, and the columns that hold the box. The separator is the one that yields headings."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            numbered = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}") from error
        lines = {n: cells for n, cells in numbered if any(cells) and not re.match(r"#(\s|$)", cells[0])}
        for number, cells in list(lines.items())[:_TITLE_ROWS]:
            columns = _columns(cells)
            geometry = next((names for names in _GEOMETRIES if columns.keys() >= {"image", *names}), None)
            if geometry:
                body = {n: row for n, row in lines.items() if n > number and row != cells}
                return {n: _row(n, row, columns, len(cells)) for n, row in body.items()}, geometry
        if lines and all(len(row) == 6 and re.fullmatch(r"[-\d.]*", "".join(row[1:5])) for row in lines.values()):
            return {n: dict(zip(_HEADLESS, row, strict=True)) for n, row in lines.items()}, _GEOMETRIES[0]
    return None


def _columns(cells: list[str]) -> dict[str, int]:
    headings = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]
    matches = {key: [name for name in names.split() if name in headings] for key, names in _HEADINGS.items()}
    return {key: headings.index(names[0]) for key, names in matches.items() if names}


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


def _entries(folder: Folder, path: Path, rows: dict[int, Row], geometry: tuple[str, ...]) -> list[tuple[str, Entry]]:
    read_number = _number_reader([row[key] for row in rows.values() for key in geometry])
    entries: dict[tuple[str, str], Entry] = {}
    own_split = folder.split_of(path)
    for number, row in rows.items():
        name, split = row["image"], split_name(row.get("split", "")) or own_split
        if not name:
            raise InputError(f"line {number} names no image")
        if (split, name) not in entries:
            entries[split, name] = Entry(name, folder.find_image(name, path, split))
        if not any(row.get(key) for key in (*geometry[:2], "label")):
            continue  # an image with no objects
        x1, y1, x2, y2 = (read_number(row[key], f"{key} on line {number}") for key in geometry)
        if "xc" in geometry:
            x1, y1 = x1 - x2 / 2, y1 - y2 / 2
        if "width" in geometry:
            x2, y2 = x1 + x2, y1 + y2
        if not row.get("label", UNNAMED) and any(other["label"] for other in rows.values()):
            raise InputError(f"line {number} has a box but no label")
        box = Box(row.get("label") or UNNAMED, (x1, y1, x2, y2), to_flag(row.get("difficult")))
        entries[split, name].boxes.append(box)
    is_relative = not any(value > 1.5 for entry in entries.values() for box in entry.boxes for value in box.corners)
    for entry in entries.values():
        entry.is_relative = is_relative
    return [(split, entry) for (split, _), entry in entries.items()]
