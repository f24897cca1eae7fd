"""How many queries a run makes, and how long they will take."""

from dataclasses import dataclass, replace
from math import ceil

from levan.errors import InputError
from levan.web.search import ImageSearch

THUMBNAILS = 64
DEFAULT_SECONDS = 1800
MIN_QUERIES = 15
QUOTA_SHARE = 0.9  # of a day's searches. The rest is for the further pages that filtered results make necessary
# A superngram takes from one to three phrases' worth of images, so the middle is never far out.
PHRASES_A_SUPERNGRAM = 2
LEARNING_SECONDS = 25  # for a superngram, on one core


@dataclass(frozen=True)
class Batch:
    """Queries that each ask for `count` thumbnails or full images."""

    queries: int
    count: int
    thumbnails: bool

    def requests(self, search: ImageSearch) -> int:
        """Searches, not counting downloads."""
        return self.queries * ceil(self.count / search.page_size)

    def seconds(self, search: ImageSearch) -> float:
        """The time to search and download, if every query has all the results that are asked for."""
        per_second = search.thumbnails_per_second if self.thumbnails else search.images_per_second
        return self.queries * query_seconds(search, self.count, per_second)


@dataclass(frozen=True)
class Budget:
    """Phrases that are tried with thumbnails, superngrams that are learned, full images a phrase, and background."""

    queries: int
    superngrams: int
    images: int
    background: Batch | None = None

    def requests(self, search: ImageSearch) -> int:
        return sum(batch.requests(search) for batch in self._batches())

    def gathering_seconds(self, search: ImageSearch) -> float:
        return sum(batch.seconds(search) for batch in self._batches())

    def learning_seconds(self) -> float:
        return min(self.queries, self.superngrams) * LEARNING_SECONDS

    def _batches(self) -> list[Batch]:
        survivors = min(self.queries, self.superngrams * PHRASES_A_SUPERNGRAM)
        phrases = [Batch(self.queries, THUMBNAILS, thumbnails=True), Batch(survivors, self.images, thumbnails=False)]
        return [*phrases, self.background] if self.background else phrases


def query_seconds(search: ImageSearch, count: int, per_second: float) -> float:
    """Pages follow each other at the allowed rate; the wait after the last one passes while the images download."""
    interval = 60 / search.requests_per_minute
    return (ceil(count / search.page_size) - 1) * interval + max(interval, count / per_second)


def plan(scale: str, search: ImageSearch, background: Batch) -> Budget:
    """The paper's budget, or the most that fits half an hour and the day's quota, the background included."""
    if scale == "paper":
        return Budget(5000, 250, 200, background)
    if scale != "default":
        raise InputError(f"the scale must be default or paper, got {scale!r}")
    budget = Budget(500, 10, 150, background)
    while budget.queries > MIN_QUERIES and (
        budget.gathering_seconds(search) + budget.learning_seconds() > DEFAULT_SECONDS
        or budget.requests(search) > QUOTA_SHARE * search.requests_per_day
    ):
        queries = budget.queries - 1
        budget = replace(
            budget, queries=queries, superngrams=min(10, queries // 3), images=150 if queries >= 30 else 100
        )
    return budget


def duration(seconds: float) -> str:
    """A rough time, in words."""
    minutes = max(1, round(seconds / 60))
    return f"{seconds / 3600:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' * (minutes > 1)}"
