"""Sums a concept's word pairs in Google's ngram files.

    horse_NOUN=>white_ADJ <TAB> 1950 <TAB> 12 <TAB> 9             a dependency, head first, in the 2012 format
    white_ADJ horse_NOUN <TAB> 1950,12,9 <TAB> 1951,7,7           a bigram, in the 2020 format
    white_ADJ horse_NOUN,19                                       either, already summed over years
    horse <TAB> white/JJ/amod/2 horse/NN/pobj/0 <TAB> 19 <TAB> 1950,12 <TAB> 1951,7           syntactic arcs

Few lines hold the concept, so blocks are searched as raw bytes and only those lines are parsed.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from isal import igzip, isal_zlib

from levan.errors import InputError

BLOCK_BYTES = 1 << 18  # stays in the processor's cache between decompression and search
SAMPLE_BYTES = 1 << 12
# Parts of speech: their tags in the Books files, and the start of their Penn tags in the arcs files.
TAGS = {"noun": ("NOUN", "NN"), "verb": ("VERB", "VB"), "adjective": ("ADJ", "JJ"), "adverb": ("ADV", "RB")}

_POS = {tag: pos for pos, tags in TAGS.items() for tag in tags}
_WORD = re.compile(r"[^\W\d_]+(['-][^\W\d_]+)*")
_PAIR = re.compile(r'(?P<quote>"?)\s*(\S+?)_([A-Z]+)(=>|\s+)(\S+)_([A-Z]+)\s*(?P=quote)(?=[\s,;|])')
_NUMBERS = re.compile(r" *[\t,;|]|[\s\d,]+$")
_SEPARATORS = str.maketrans(',;|"', "    ")
_ARC = re.compile(rb"\t\S+/[A-Z$]+/\w+/\d[ \t]")
_YEARLY_LINES = re.compile(rb"([^\t\n]+\t)\d{4}\t\d+\t\d+\n(?:\1\d{4}\t\d+\t\d+\n)*")
_TAGGED = re.compile(rb"_(NOUN|VERB|ADJ|ADV|DET|ADP|PRON|NUM|CONJ|PRT)")

Token = tuple[str, str | None]  # a word in lower case, and its part of speech if that is one of TAGS


@dataclass
class Sums:
    """Counts by phrase; and by year, of the concept and of a sample of all other words."""

    phrases: Counter[str] = field(default_factory=Counter)
    years: Counter[str] = field(default_factory=Counter)
    other_years: Counter[str] = field(default_factory=Counter)


def read_blocks(file: "io.BufferedReader[Any]", name: str) -> Iterator[bytes]:
    """Whole lines of a plain or gzipped file, a block at a time."""
    stream = igzip.open(file) if file.peek(1)[:1] == b"\x1f" else file  # type: ignore[no-untyped-call]
    try:
        while block := stream.read(BLOCK_BYTES):
            end = stream.readline(BLOCK_BYTES)
            if len(end) == BLOCK_BYTES:
                raise InputError(f"{name} is not an ngram file: a line is longer than {BLOCK_BYTES:,} bytes")
            yield (block + end).replace(b"\r", b"\n")
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{name} is cut off or damaged: {error}") from error


def scan(blocks: Iterator[bytes], name: str, words: Mapping[str, str], pos: str, *, by_year: bool = False) -> Sums:
    """Sums the pairs in which one of `words` has the part of speech `pos`. A word is spelled out as its value."""
    sums, needles, is_arcs, is_known = Sums(), set[bytes](), False, False
    folded = bytearray(2 * BLOCK_BYTES)
    concept_parts = {part for word, text in words.items() for part in (word, *text.split())}

    @lru_cache(maxsize=1024)
    def phrase_of(modifier: Token, head: Token) -> str | None:
        for (word, its_pos), (partner, partner_pos) in (head, modifier), (modifier, head):
            is_content_word = partner_pos and partner not in concept_parts and _WORD.fullmatch(partner)
            if word in words and its_pos == pos and is_content_word:
                return f"{partner} {words[word]}" if word == head[0] else f"{words[word]} {partner}"
        return None

    for index, block in enumerate(blocks):
        if not index:
            is_arcs = bool(_ARC.search(block, 0, 1 << 14))
            tag = f"/{TAGS[pos][1]}" if is_arcs else f"_{TAGS[pos][0]}"
            # Setting bit 5 of every byte folds ASCII case. Other letters need a needle for each spelling.
            spellings = {form + tag for word in words for form in (word, word.title(), word.upper())}
            needles = {bytes(byte | 32 for byte in spelling.encode()) for spelling in spellings}
        is_known = is_known or is_arcs or bool(_TAGGED.search(block))
        parse = _parse_arcs if is_arcs else _parse_pair
        for line in _lines_with(needles, block, folded):
            pairs, numbers = parse(line)
            if phrases := [phrase for pair in pairs if (phrase := phrase_of(*pair))]:
                try:
                    total, years = _counts(numbers, is_arcs, by_year)
                except ValueError:
                    expected = "a whole count, or year, count and volumes"
                    raise InputError(f"{name}: expected {expected} after the words of {line[:80]!r}") from None
                for phrase in phrases:
                    sums.phrases[phrase] += total
                if by_year:
                    sums.years.update(years)
        if by_year:
            for line in _sample(block, whole=not index):
                pairs, numbers = parse(line)
                if pairs and not any(word in words for pair in pairs for word, _ in pair):
                    with suppress(ValueError):
                        sums.other_years.update(_counts(numbers, is_arcs, by_year)[1])
    if not is_known:
        raise InputError(f"{name} is not an ngram file: expected UTF-8 lines such as 'white_ADJ horse_NOUN<TAB>19'")
    return sums


def count_pairs(block: bytes) -> int:
    """How many fully tagged pairs the lines of a block hold, whatever their words."""
    parse = _parse_arcs if _ARC.search(block) else _parse_pair
    return sum(len(parse(line)[0]) for line in _sample(block, whole=True))


def _decode(line: bytes) -> str:
    return line.decode(errors="replace").strip().removeprefix("\ufeff")


def _sample(block: bytes, *, whole: bool) -> list[str]:
    return _decode(block if whole else block[: block.find(b"\n", SAMPLE_BYTES)]).splitlines()


def _lines_with(needles: set[bytes], block: bytes, folded: bytearray) -> Iterable[str]:
    """The lines that hold a needle. A pair's lines in the 2012 format come as one line with all its years."""
    np.bitwise_or(np.frombuffer(block, np.uint8), 32, out=np.frombuffer(folded, np.uint8, len(block)))
    lines = {}
    for needle in needles:
        end = 0
        while (hit := folded.find(needle, end, len(block))) >= 0:
            start = block.rfind(b"\n", 0, hit) + 1
            run = _YEARLY_LINES.match(block, start)
            end = run.end() if run else block.find(b"\n", hit) + 1 or len(block)
            lines[start] = _decode(run[0].replace(b"\n" + run[1], b"\t") if run else block[start:end])
    return lines.values()


def _parse_pair(line: str) -> tuple[list[tuple[Token, Token]], str]:
    """The (modifier, head) of a fully tagged line, and the text of its numbers."""
    if not (match := _PAIR.match(line)) or not _NUMBERS.match(line, match.end()):
        return [], ""
    _, first, first_tag, link, second, second_tag = match.groups()
    left, right = (first.lower(), _POS.get(first_tag)), (second.lower(), _POS.get(second_tag))
    return [(right, left) if link == "=>" else (left, right)], line[match.end() :]


def _parse_arcs(line: str) -> tuple[list[tuple[Token, Token]], str]:
    """The head with each word that depends directly on it, less conjuncts: "horse and cart" holds no "cart horse"."""
    with suppress(ValueError):
        _, text, numbers = line.replace('"', "").split("\t", 2)
        parts = (token.rsplit("/", 3) for token in text.split())
        tokens = [((word.lower(), _POS.get(tag[:2])), label, int(parent)) for word, tag, label, parent in parts]
        root = [parent for *_, parent in tokens].index(0)
        modifiers = [token for token, label, parent in tokens if parent == root + 1 and label != "conj"]
        return [(modifier, tokens[root][0]) for modifier in modifiers], numbers
    return [], ""


def _counts(text: str, is_arcs: bool, by_year: bool) -> tuple[int, dict[str, int]]:
    """A line's total and, if asked for, its counts by year."""
    if is_arcs and not by_year:
        return _possible(int(text.partition("\t")[0])), {}
    numbers = text.translate(_SEPARATORS).split()
    if numbers and (is_arcs or len(numbers) == 1):
        total, years, counts = int(numbers[0]), numbers[1::2], numbers[2::2]
    elif not numbers or len(numbers) % 3 or len(numbers[0]) != 4:
        raise ValueError(text)
    else:
        years, counts = numbers[::3], numbers[1::3]
        total = sum(map(int, counts))
    by_years = Counter[str]()
    for year, count in zip(years, counts, strict=True) if by_year else ():
        by_years[str(int(year))] += _possible(int(count))
    return _possible(total), by_years


def _possible(count: int) -> int:
    if not 0 <= count < 2**63:
        raise ValueError(count)
    return count
