"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

# What a spreadsheet would run as a formula. Text that already starts with the guard gets another, so that it comes off.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")


def csv_lines(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The headings, and then each row as it comes. Text that would be taken for a formula gets an apostrophe first."""
    for row in chain([headings], rows):
        cells = [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        # Some spreadsheets also split at semicolons and tabs, which would start a cell within unquoted text.
        needs_quotes = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if needs_quotes else csv.QUOTE_MINIMAL).writerow(cells)
        yield line.getvalue().removesuffix("\r\n") + "\n"


def plain_text(cell: str) -> str:
    """The text that `csv_lines` wrote as `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
