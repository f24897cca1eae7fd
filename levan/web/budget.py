"""How many queries a run makes, and how long they will take."""

from dataclasses import dataclass, replace
from math import ceil

from levan.errors import InputError
from levan.web.search import ImageSearch

THUMBNAILS = 64
DEFAULT_SECONDS = 1800
MIN_QUERIES = 15
# Assumed: a superngram pools this many phrases, and takes this long to learn on one core.
PHRASES_A_SUPERNGRAM = 1.5
LEARNING_SECONDS = 25


@dataclass(frozen=True)
class Budget:
    """Phrases that are tried with thumbnails, superngrams that are learned, and full images a phrase."""

    queries: int
    superngrams: int
    images: int

    def requests(self, search: ImageSearch) -> int:
        """Searches, not counting downloads."""
        return ceil(sum(queries * ceil(count / search.page_size) for queries, count, _ in self._jobs(search)))

    def gathering_seconds(self, search: ImageSearch) -> float:
        """The time to search and download, if every query has all the results that are asked for."""
        return sum(queries * query_seconds(search, count, rate) for queries, count, rate in self._jobs(search))

    def learning_seconds(self) -> float:
        """The time to learn from the images."""
        return min(self.queries, self.superngrams) * LEARNING_SECONDS

    def _jobs(self, search: ImageSearch) -> list[tuple[float, int, float]]:
        survivors = min(self.queries, self.superngrams * PHRASES_A_SUPERNGRAM)
        return [
            (self.queries, THUMBNAILS, search.thumbnails_per_second),
            (survivors, self.images, search.images_per_second),
        ]


def query_seconds(search: ImageSearch, count: int, per_second: float) -> float:
    """Pages follow each other at the allowed rate; the wait after the last one passes while the images download."""
    interval = 60 / search.requests_per_minute
    return (ceil(count / search.page_size) - 1) * interval + max(interval, count / per_second)


def plan(scale: str, search: ImageSearch, spare_requests: int) -> Budget:
    """The paper's budget, or the most that fits half an hour and the day's quota less `spare_requests`."""
    if scale == "paper":
        return Budget(5000, 250, 200)
    if scale != "default":
        raise InputError(f"the scale must be default or paper, got {scale!r}")
    budget = Budget(500, 10, 150)
    while budget.queries > MIN_QUERIES and (
        budget.gathering_seconds(search) + budget.learning_seconds() > DEFAULT_SECONDS
        or budget.requests(search) + spare_requests > search.requests_per_day
    ):
        queries = budget.queries - 1
        budget = replace(budget, queries=queries, superngrams=min(10, queries // 3))
    return budget


def duration(seconds: float) -> str:
    """A rough time, in words."""
    minutes = max(1, round(seconds / 60))
    return f"{seconds / 3600:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' * (minutes > 1)}"
