"""The user's own lists of phrases or words, as editors and spreadsheets save them."""

import csv
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from levan.errors import InputError
from levan.web.phrases import checked, clean, words_of

logger = logging.getLogger(__name__)

MAX_LIST_BYTES = 5_000_000
_WORD_HEADINGS = {"word", "words", "concept", "concepts", "keyword", "keywords", "term", "terms"}  # or entries
_PHRASE_HEADINGS = {"phrase", "phrases", "query", "queries", "ngram", "ngrams", "variation", "variations"}
_PHRASE_HEADINGS |= _WORD_HEADINGS
_TITLE_ROWS = 5
_BULLET = re.compile(r"^\s*([-*\u2022]|\d{1,4}[.)])\s+")
_COUNT_HEADINGS = {"count", "counts", "frequency", "freq", "n"}


def read_phrases(source: str | os.PathLike[str] | Iterable[str]) -> list[tuple[str, int]]:
    """(phrase, count) in the order given, from strings or from a file of one phrase a line and an optional count."""
    is_file = isinstance(source, str | os.PathLike)
    rows = _read_rows(Path(source)) if isinstance(source, str | os.PathLike) else [(text, 0) for text in source]
    counts: dict[str, int] = {}
    for text, count in rows:
        phrase = checked(text, f"a phrase in {source}" if is_file else "a phrase")
        counts[phrase] = counts.get(phrase, 0) + count
    if not counts:
        raise InputError(f"{source if is_file else 'the list'} holds no phrases")
    return list(counts.items())


def listed_folders(names: Iterable[str], source: str | os.PathLike[str] | Iterable[str]) -> list[str]:
    """Those of these folders' names that a list asks for, however it spells them, in its order."""
    known = {tuple(words_of(name)): name for name in names}
    wanted = {tuple(words_of(phrase)): phrase for phrase, _ in read_phrases(source)}
    if missing := [phrase for words, phrase in wanted.items() if words not in known]:
        raise InputError(f"the images have no folder for {missing[0]!r}")
    return [known[words] for words in wanted]


def _read_rows(path: Path) -> list[tuple[str, int]]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LIST_BYTES + 1)
        if len(data) > MAX_LIST_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_LIST_BYTES:,} bytes for a phrase list")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it as plain text or CSV in UTF-8")
    rows: list[tuple[int, list[str]]] = []
    columns: list[int] = []
    for number, line in enumerate((_BULLET.sub("", line) for line in text.splitlines()), 1):
        if line.startswith('"') and line.count('"') % 2:
            raise InputError(f"{path}, line {number}: a quote is not closed; does a cell hold a line break?")
        separator = next((mark for mark in "\t;|" if mark in line), ",")
        cells = [*map(clean, next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))]
        if not columns and _is_header(cells, number, [above for above, _ in rows[: _TITLE_ROWS + 1]]):
            columns = [
                i for names in (_PHRASE_HEADINGS, _COUNT_HEADINGS) for i, cell in enumerate(cells) if cell in names
            ]
            rows.clear()  # what lies above a header is a title
        elif not line.lstrip(' "').startswith(("#", "sep=", "```")):
            chosen = [cells[i] for i in columns if i < len(cells)] if columns else cells
            if filled := [cell for cell in chosen if any(map(str.isalnum, cell))]:
                rows.append((number, filled))
    rows = rows if columns else _without_title(rows, path)
    return [_read_row(cells, f"{path}, line {number}") for number, cells in rows if cells[0] != "total"]


def _without_title(rows: list[tuple[int, list[str]]], path: Path) -> list[tuple[int, list[str]]]:
    """A list with no header, less a first line that is unlike the rest. One that only stands apart may be an entry."""
    if len(rows) < 2 or len(rows[0][1]) > 1:
        return rows
    (number, (first,)), rest = rows[0], rows[1:]
    stands_apart = rest[0][0] > number + 1
    if first.endswith(":") or (stands_apart and all(len(cells) > 1 for _, cells in rest)):
        return rest
    if stands_apart and len(rest) > 1 and rest[1][0] == rest[0][0] + 1:
        logger.warning("%s, line %d: %r is read as an entry; if it is a title, start it with #", path, number, first)
    return rows


def _is_header(cells: list[str], number: int, filled_above: list[int]) -> bool:
    """Whether line `number` heads the columns. A list of words may well hold "word" or "concept" itself."""
    filled = [cell for cell in cells if cell]
    if _PHRASE_HEADINGS.isdisjoint(filled) or any(_count(cell) is not None for cell in filled):
        return False
    if len(filled) > 1:
        return True
    return len(filled_above) <= _TITLE_ROWS and not (filled[0] in _WORD_HEADINGS and number - 1 in filled_above)


def _read_row(cells: list[str], place: str) -> tuple[str, int]:
    phrase, *rest = sorted(cells, key=lambda cell: _count(cell) is not None)
    count = _count(rest[0]) if rest else 0
    if count is None or len(rest) > 1 or _count(phrase) is not None:
        raise InputError(f"{place}: expected one phrase and at most a whole count, got {cells}")
    return phrase, count


def _count(cell: str) -> int | None:
    if re.fullmatch(r"\d{1,3}([,. ']\d{3}){1,5}", cell):  # counts are whole, so these are thousands
        return int(re.sub(r"\D", "", cell))
    return round(float(cell)) if re.fullmatch(r"\d{1,15}(\.0+|(\.\d+)?e\+\d\d)?", cell) else None
