"""Phrases from books and images from a search service, as a source for learning."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from levan.errors import InputError
from levan.web import budget as budgets
from levan.web.corpora import Corpus
from levan.web.errors import Refused
from levan.web.lists import listed_folders
from levan.web.phrases import checked, is_empty
from levan.web.search import ImageSearch
from levan.web.services import Commons, choose
from levan.web.vocabulary import vocabulary
from levan.web.wikimedia import contact
from levan.webly import background
from levan.webly.queries import OFFLINE_OPTIONS, SearchSession, credited, needing_network
from levan.webly.sources import Gathered, Source

logger = logging.getLogger(__name__)


class WordSource:
    """The images that a search service has of each of `words`, which are kept in `folder`."""

    _offline_options = "--images"

    def __init__(
        self, words: Iterable[str], folder: str | os.PathLike[str], search: str | ImageSearch = "commons"
    ) -> None:
        self.search = choose(search)
        self.notice = self.search.notice
        self._phrases = list(words)
        self._session = SearchSession(self.search, Path(folder), self._offline_options)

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
        result = self._session.get(phrase, count, thumbnails=thumbnails)
        if isinstance(result, Refused):
            return Gathered(refusal=str(result))
        reasons = [*result.failures, *map(str, result.refusals)]
        counts = len(result.kept) + len(reasons) + result.duplicate, len(reasons), result.duplicate, len(result.kept)
        cause = f" (such as: {reasons[0]})" if reasons else ""
        logger.info("%s: %d found, %d failed, %d duplicate, %d kept%s", phrase, *counts, cause)
        return Gathered([credited(path, hit) for path, hit in result.kept], len(reasons), result.duplicate)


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
    has_background : bool
        Whether the run has background photos of its own, so that the estimate leaves out the generic ones.
    """

    _offline_options = OFFLINE_OPTIONS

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
        has_background: bool = False,
    ) -> None:
        concept = checked(concept, "the concept")
        super().__init__((), folder, search)
        self.names = [concept, *([synonyms] if isinstance(synonyms, str) else synonyms)]
        budget = budgets.plan(scale, self.search, background.BATCH)
        if max_queries is not None and max_queries < 1:
            raise InputError(f"max_queries must be at least 1, got {max_queries}")
        with needing_network():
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
        if has_background or background.saved_pool(self.search):
            budget = replace(budget, background=None)
        _show_estimate(replace(budget, images=self.images_per_phrase), len(queries), self.search)


class _SomePhrases:
    """A source of which only some phrases are used."""

    def __init__(self, source: Source, phrases: Sequence[str]) -> None:
        self._source, self._phrases = source, phrases

    def phrases(self) -> list[str]:
        return list(self._phrases)

    def thumbnails(self, phrase: str, count: int) -> Gathered:
        return self._source.thumbnails(phrase, count)

    def images(self, phrase: str, count: int) -> Gathered:
        return self._source.images(phrase, count)


def narrowed(source: Source, *, phrases: Any = None, search: object = None, **unused: object) -> Source:
    """The user's own images, cut down to their own list of phrases. `search` still serves for the background."""
    if unused:
        raise InputError(f"{min(unused)} applies only to a search of the web; leave it out, or leave out the images")
    if phrases is None:
        return source
    wanted = set(listed_folders(source.phrases(), phrases))
    return _SomePhrases(source, [phrase for phrase in source.phrases() if phrase in wanted])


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
        logger.info("Set LEVAN_CONTACT to your e-mail or web address, and Commons allows five times the downloads")
