"""The variations of a concept that books mention (Divvala, Farhadi and Guestrin, CVPR 2014, section 3)."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from levan.errors import InputError, LevanError
from levan.web.corpora import Corpus, PhraseCounter
from levan.web.lists import read_phrases
from levan.web.ngrams import TAGS, Sums
from levan.web.phrases import checked, is_empty, is_sexual

logger = logging.getLogger(__name__)

USEFUL_PHRASES = 50
PEAK_SHARE = 1 / 3
MIN_EVIDENCE = 0.005


def vocabulary(
    concept: str,
    *,
    pos: str = "noun",
    corpus: Corpus | Sequence[Corpus] | None = None,
    synonyms: Sequence[str] = (),
    phrases: str | os.PathLike[str] | Iterable[str] | None = None,
    by_period: int | None = None,
    allow_sexual: bool = False,
) -> list[tuple[str, int]]:
    """The phrases that vary `concept`, as (phrase, count), most frequent first.

    Parameters
    ----------
    pos : {"noun", "verb", "adjective", "adverb"}
        The concept's part of speech.
    corpus : path, address, name, or a list of them
        Ngram files, plain or gzipped, or "small", "arcs", "dependencies" or "full". The default is "small" (44 MB),
        joined by "arcs" if that gives few phrases.
    synonyms : list of str
        Other names, whose phrases are added.
    phrases : path or list of str
        Your own list, in place of a corpus.
    by_period : int
        Gives one phrase, such as "1925 car", for each period of this many years in which the concept peaks.
    allow_sexual : bool
        Keeps the phrases with a sexual word.
    """
    others = [synonyms] if isinstance(synonyms, str) else synonyms
    names = [checked(concept, "the concept"), *(checked(name, "a synonym") for name in others)]
    corpora = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus or ())
    known = [name for name in TAGS if pos.lower() in (name, TAGS[name][0].lower())]
    if not known:
        raise InputError(f"the part of speech must be noun, verb, adjective or adverb, got {pos!r}")
    if by_period is not None and not (isinstance(by_period, int) and by_period >= 1):
        raise InputError(f"a period must be a whole number of years, at least 1, got {by_period!r}")
    if phrases is not None and (corpora or by_period or others):
        raise InputError("your own phrases take the place of a corpus, synonyms and periods; give one or the other")

    counter = PhraseCounter(_words(names), known[0], by_year=by_period is not None)
    if phrases is not None:
        found = read_phrases(phrases)
    elif by_period:
        found = _peaks(counter.sum(corpora or ["arcs"]), names[0], by_period)
    else:
        found = sorted((counter.sum(corpora).phrases if corpora else _smallest_useful(counter, names[0])).items())
    sexual = set() if allow_sexual else {phrase for phrase, _ in found if is_sexual(phrase, " ".join(names))}
    if sexual:
        level = logging.INFO if phrases is None else logging.WARNING
        logger.log(level, "Left out %d sexual phrase(s); --allow-sexual keeps them", len(sexual))
    return sorted((pair for pair in found if pair[0] not in sexual), key=lambda pair: -pair[1])


def _words(names: list[str]) -> dict[str, str]:
    """What to look up for each name. A pair cannot hold "fire truck" and a partner, so it takes those of "truck"."""
    words: dict[str, str] = {}
    for name in names:
        parts = name.split()
        words |= dict.fromkeys([parts[-1], "".join(parts), "-".join(parts)], name)
    return words | {name: name for name in names if " " not in name}


def _smallest_useful(counter: PhraseCounter, concept: str) -> dict[str, int]:
    """The small corpus, joined by the syntactic ngrams if it fails or has few phrases. Either will do alone."""
    try:
        found = counter.sum(["small"]).phrases
    except LevanError as error:
        try:
            found = counter.sum(["arcs"]).phrases
        except LevanError:
            raise error from None
        logger.warning("Going on without the small corpus: %s", error)
        return found
    if sum(not is_empty(phrase, concept) for phrase in found) >= USEFUL_PHRASES:
        return found
    logger.info("The small corpus has only %d phrases, so the syntactic ngrams are read too", len(found))
    try:
        return found | counter.sum(["arcs"]).phrases  # the larger of the two counts
    except LevanError as error:
        logger.warning("Going on with the %d phrases of the small corpus: %s", len(found), error)
        return found


def _peaks(sums: Sums, concept: str, length: int) -> list[tuple[str, int]]:
    """Periods in which the concept's share of the corpus is near its highest. Raw counts only follow book printing."""
    if sums.phrases and not sums.years:
        raise InputError("periods need counts by year, which this corpus lacks; use arcs or Google's own files")
    concept_counts, corpus_counts = Counter[int](), Counter[int]()
    for periods, years in (concept_counts, sums.years), (corpus_counts, sums.other_years):
        for year, count in years.items():
            periods[int(year) // length * length] += count
    # The few, often misdated books of early centuries give wild shares.
    least_count = MIN_EVIDENCE * max(concept_counts.values(), default=0)
    starts = [start for start in sorted(concept_counts) if concept_counts[start] >= least_count]
    is_normalised = all(corpus_counts[start] for start in starts)
    shares = {start: concept_counts[start] / (corpus_counts[start] if is_normalised else 1) for start in starts}
    peaks = [start for start in starts if shares[start] >= PEAK_SHARE * max(shares.values())]
    return [(f"{start} {concept}", concept_counts[start]) for start in peaks]
