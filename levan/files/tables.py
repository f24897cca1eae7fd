"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def csv_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The headings, and then each row as it comes. Text that would be taken for a formula gets an apostrophe first."""
    for row in chain([headings], rows):
        cells = (f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in row)
        csv.writer(line := io.StringIO()).writerow(cells)
        yield line.getvalue()
