"""Phrases from books and images from a search service, as a source for learning."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from levan.errors import InputError, LevanError
from levan.runs.progress import track
from levan.web import budget as budgets
from levan.web.cache import cache_folder, cached, entry
from levan.web.client import contact
from levan.web.corpora import Corpus
from levan.web.errors import Refused, Unreachable
from levan.web.phrases import checked, is_empty, read_phrases, words_of
from levan.web.search import Hit, ImageSearch
from levan.web.services import Commons, choose
from levan.web.store import Haul, Store
from levan.web.vocabulary import vocabulary
from levan.webly.sources import Gathered, Photo, Source

logger = logging.getLogger(__name__)

MAX_REFUSALS_IN_A_ROW = 5
# Varied scenes and textures, with few of the things that people ask for.
TOPICS = (
    *("living room", "kitchen interior", "office interior", "library interior", "workshop", "market stall"),
    *("building facade", "old town alley", "bridge", "harbour", "construction site", "festival crowd"),
    *("forest", "mountain landscape", "coast", "garden", "desert", "snow landscape", "dinner plate", "museum exhibit"),
)
IMAGES_A_TOPIC = 25
MIN_BACKGROUND_SHARE = 0.5
_OFFLINE_OPTIONS = "--images and --background"


class WordSource:
    """The images that a search service has of each of `words`, which are kept in `folder`."""

    _offline_options = "--images"

    def __init__(
        self, words: Iterable[str], folder: str | os.PathLike[str], search: str | ImageSearch = "commons"
    ) -> None:
        self.search = choose(search)
        self.notice = self.search.notice
        self._phrases = list(words)
        self._queries = _Queries(self.search, Path(folder), self._offline_options)

    def phrases(self) -> list[str]:
        """The queries."""
        return list(self._phrases)

    def thumbnails(self, phrase: str, count: int) -> Gathered:
        """Small images of the phrase."""
        return self._gather(phrase, count, thumbnails=True)

    def images(self, phrase: str, count: int) -> Gathered:
        """Images of the phrase at up to 500 px."""
        return self._gather(phrase, count, thumbnails=False)

    def _gather(self, phrase: str, count: int, *, thumbnails: bool) -> Gathered:
        haul = self._queries.get(phrase, count, thumbnails=thumbnails)
        if isinstance(haul, Refused):
            return Gathered(refusal=str(haul))
        reasons = [*haul.failures, *map(str, haul.refusals)]
        counts = len(haul.kept) + len(reasons) + haul.duplicate, len(reasons), haul.duplicate, len(haul.kept)
        cause = f" (such as: {reasons[0]})" if reasons else ""
        logger.info("%s: %d found, %d failed, %d duplicate, %d kept%s", phrase, *counts, cause)
        return Gathered([_photo(path, hit) for path, hit in haul.kept], len(reasons), haul.duplicate)


class WebSource(WordSource):
    """Finds the phrases of `concept` and their images, and keeps what it downloads in `folder`.

    Parameters
    ----------
    search : "commons", "openverse", "searxng", a SearXNG server's address, or an ImageSearch
    scale : "default" or "paper"
        About half an hour's worth, or 5,000 queries and 250 superngrams.
    max_queries, max_phrases, images_per_phrase : int
        Each replaces its part of the scale: phrases tried, superngrams learned, and full images a phrase.
    pos, corpus, synonyms, phrases, by_period, allow_sexual
        As for `levan.vocabulary`.
    """

    _offline_options = _OFFLINE_OPTIONS

    def __init__(
        self,
        concept: str,
        folder: str | os.PathLike[str],
        *,
        search: str | ImageSearch = "commons",
        scale: str = "default",
        max_queries: int | None = None,
        max_phrases: int | None = None,
        images_per_phrase: int | None = None,
        pos: str = "noun",
        corpus: Corpus | Sequence[Corpus] | None = None,
        synonyms: Sequence[str] = (),
        phrases: str | os.PathLike[str] | Iterable[str] | None = None,
        by_period: int | None = None,
        allow_sexual: bool = False,
    ) -> None:
        concept = checked(concept, "the concept")
        super().__init__((), folder, search)
        self.names = [concept, *([synonyms] if isinstance(synonyms, str) else synonyms)]
        budget = budgets.plan(scale, self.search, len(TOPICS) * -(-IMAGES_A_TOPIC // self.search.page_size))
        if max_queries is not None and max_queries < 1:
            raise InputError(f"max_queries must be at least 1, got {max_queries}")
        with _needing_network():
            found = vocabulary(
                concept,
                pos=pos,
                corpus=corpus,
                synonyms=synonyms,
                phrases=phrases,
                by_period=by_period,
                allow_sexual=allow_sexual,
            )
        queries = [phrase for phrase, _ in found]
        if phrases is None and by_period is None:
            if not queries:
                logger.warning("The corpus has no phrase with %s as %s, so only the word itself is tried", concept, pos)
            queries = [concept, *(phrase for phrase in queries if not is_empty(phrase, " ".join(self.names)))]
        if not queries:
            raise InputError(f"there is no phrase for {concept} to search for")
        self._phrases = queries[: max_queries or (budget.queries if phrases is None else None)]
        self.max_phrases = max_phrases or budget.superngrams
        self.images_per_phrase = images_per_phrase or budget.images
        budget = replace(budget, queries=len(self._phrases), superngrams=self.max_phrases)
        _show_estimate(replace(budget, images=self.images_per_phrase), len(queries), self.search)


def narrowed(source: Source, *, phrases: Any = None, search: object = None, **unused: object) -> Source:
    """The user's own images, cut down to their own list of phrases. `search` still serves for the background."""
    if unused:
        raise InputError(f"{min(unused)} applies only to a search of the web; leave it out, or leave out the images")
    if phrases is None:
        return source
    known = {tuple(words_of(phrase)): phrase for phrase in source.phrases()}
    wanted = {tuple(words_of(phrase)): phrase for phrase, _ in read_phrases(phrases)}
    if missing := [phrase for words, phrase in wanted.items() if words not in known]:
        raise InputError(f"the images have no folder for the phrase {missing[0]!r}")
    kept = [phrase for words, phrase in known.items() if words in wanted]
    return cast(Source, SimpleNamespace(phrases=lambda: kept, thumbnails=source.thumbnails, images=source.images))


def background_pool(concept: str, images: object = None, *, search: str | ImageSearch = "commons") -> list[Photo]:
    """Generic photos, gathered once for all runs, less those whose topic, title or tags name the concept.

    If `images` is a WebSource, its service and its synonyms are used.
    """
    service, names = (images.search, images.names) if isinstance(images, WebSource) else (choose(search), [concept])
    folder = cache_folder() / "background"
    key = [service.name, TOPICS, IMAGES_A_TOPIC]
    rows = cached(folder, key, lambda: _gather_background(service, folder))
    if not all((folder / path).exists() for _, path, _ in rows):  # the system cleared part of the cache
        entry(folder, key).unlink()
        rows = cached(folder, key, lambda: _gather_background(service, folder))
    if len({topic for topic, *_ in rows}) < len(TOPICS):  # some were refused, so the next run asks again
        entry(folder, key).unlink()
    hits = {folder / path: Hit(**hit) for _, path, hit in rows}
    return [_photo(path, hit) for path, hit in hits.items() if not any(_mentions(hit.text, name) for name in names)]


def _gather_background(search: ImageSearch, folder: Path) -> list[tuple[str, str, dict[str, str]]]:
    seconds = len(TOPICS) * budgets.query_seconds(search, IMAGES_A_TOPIC, search.images_per_second)
    logger.info("Gathering background photos, once for all concepts: about %s", budgets.duration(seconds))
    queries, rows = _Queries(search, folder), []
    for topic in track(TOPICS, "Background topics"):
        haul = queries.get(topic, IMAGES_A_TOPIC, thumbnails=False)
        for path, hit in () if isinstance(haul, Refused) else haul.kept:
            rows.append((topic, path.relative_to(folder).as_posix(), asdict(replace(hit, text=f"{topic} {hit.text}"))))
    if len(rows) < MIN_BACKGROUND_SHARE * len(TOPICS) * IMAGES_A_TOPIC:
        cause = f"{search.name} gave only {len(rows)} background photos"
        raise LevanError(f"{cause}; try again later, or give a folder of photos with --background")
    return rows


class _Queries:
    """Tells a refusal of one query, after which a run goes on, from a service that is out of reach."""

    def __init__(self, search: ImageSearch, folder: Path, offline_options: str = _OFFLINE_OPTIONS) -> None:
        self._store, self._offline_options = Store(search, folder), offline_options
        self._has_answered, self._refusals = False, 0

    def get(self, query: str, count: int, *, thumbnails: bool) -> Haul | Refused:
        with _needing_network(self._offline_options):
            try:
                haul = self._store.get(query, count, thumbnails=thumbnails)
            except Refused as error:
                self._refusals += 1
                is_offline = isinstance(error, Unreachable) and not self._has_answered
                if is_offline or self._refusals >= MAX_REFUSALS_IN_A_ROW:
                    raise
                logger.warning("%s was refused: %s", query, error)
                return error
        self._has_answered, self._refusals = True, 0
        return haul


@contextmanager
def _needing_network(offline_options: str = _OFFLINE_OPTIONS) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        way_out = f"To learn with no network, give folders of photos with {offline_options}"
        raise LevanError(f"{error}. The same command resumes later. {way_out}") from error


def _photo(path: Path, hit: Hit) -> Photo:
    page = hit.page or hit.url
    return Photo(path, page if page.startswith(("http://", "https://")) else "", hit.author, hit.licence)


def _mentions(text: str, name: str) -> bool:
    words, wanted = f" {' '.join(words_of(text))} ", " ".join(words_of(name))
    return any(f" {wanted}{ending} " in words for ending in ("", "s", "es", "'s"))


def _show_estimate(budget: budgets.Budget, n_phrases: int, search: ImageSearch) -> None:
    gathering, learning = budget.gathering_seconds(search), budget.learning_seconds()
    logger.info(
        "Trying %d of %d phrases on %s and learning up to %d. Estimate: %s (%s to gather), less what is done already",
        *(budget.queries, n_phrases, search.name, min(budget.queries, budget.superngrams)),
        *(budgets.duration(gathering + learning), budgets.duration(gathering)),
    )
    if (requests := budget.requests(search)) > search.requests_per_day:
        logger.warning("That takes %d searches, and %d are allowed a day", requests, search.requests_per_day)
    if isinstance(search, Commons) and not contact():
        logger.info("Set LEVAN_CONTACT to your e-mail or web address, and Commons allows twenty times the searches")
