"""Asking a search service for images during a run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from levan.errors import LevanError
from levan.web.downloads import Downloader, DownloadResult
from levan.web.errors import Refused, Unreachable
from levan.web.search import Hit, ImageSearch
from levan.webly.sources import Photo

logger = logging.getLogger(__name__)

MAX_REFUSALS_IN_A_ROW = 5
OFFLINE_OPTIONS = "--images and --background"


class SearchSession:
    """Tells a refusal of one query, after which a run goes on, from a service that is out of reach."""

    def __init__(self, search: ImageSearch, folder: Path, offline_options: str = OFFLINE_OPTIONS) -> None:
        self._downloader, self._offline_options = Downloader(search, folder), offline_options
        self._has_answered, self._refusals = False, 0

    def get(self, query: str, count: int, *, thumbnails: bool) -> DownloadResult | Refused:
        with needing_network(self._offline_options):
            try:
                result = self._downloader.get(query, count, thumbnails=thumbnails)
            except Refused as error:
                self._refusals += 1
                is_offline = isinstance(error, Unreachable) and not self._has_answered
                if is_offline or self._refusals >= MAX_REFUSALS_IN_A_ROW:
                    raise
                logger.warning("%s was refused: %s", query, error)
                return error
        self._has_answered, self._refusals = True, 0
        return result


@contextmanager
def needing_network(offline_options: str = OFFLINE_OPTIONS) -> Iterator[None]:
    """Ends the run on a refusal, and names the options that need no network."""
    try:
        yield
    except Refused as error:
        way_out = f"To learn with no network, give folders of photos with {offline_options}"
        raise LevanError(f"{error}. The same command resumes later. {way_out}") from error


def credited(path: Path, hit: Hit) -> Photo:
    """A downloaded file with its page, author and licence."""
    page = hit.page or hit.url
    return Photo(path, page if page.startswith(("http://", "https://")) else "", hit.author, hit.licence)
