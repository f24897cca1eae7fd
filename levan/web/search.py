"""The interface to an image search, which users may implement for a service of their own."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from levan.web.client import HOST_PER_MINUTE, Client
from levan.web.errors import Refused
from levan.web.phrases import is_graphic, is_sexual

logger = logging.getLogger(__name__)

MAX_PAGES = 50


@dataclass(frozen=True)
class Hit:
    """One result: the image's address, the page that it is from, its author and licence, and words that describe it."""

    url: str
    page: str = ""
    author: str = ""
    licence: str = ""
    text: str = ""


class ImageSearch(ABC):
    """A service that finds images by words. Only `search` has to be written."""

    #: Shown in the report, for a service whose terms ask for it.
    notice = ""
    # What the estimate of a run assumes.
    page_size = 50
    requests_per_minute = 60.0
    requests_per_day = float("inf")
    thumbnails_per_second = images_per_second = HOST_PER_MINUTE / 60

    @property
    def name(self) -> str:
        """Names the service to the user, and keeps its cached results apart from those of others."""
        return type(self).__name__

    @cached_property
    def client(self) -> Client:
        """The HTTP client for this service and its results."""
        return Client()

    @abstractmethod
    def search(self, query: str, count: int, *, thumbnails: bool) -> list[Hit]:
        """Up to `count` results, best first: about 100 px wide if `thumbnails`, and otherwise 500 px or more.

        An empty list means that there are none. If the service will not say, raise `Refused`.
        """

    def download(self, url: str) -> bytes:
        """The file of one result. Called from several threads."""
        return self.client.download(url)


def is_sensitive(hit: Hit, query: str) -> bool:
    """Whether a result's title, tags or address have a sexual or graphic word that the query did not ask for."""
    words = f"{hit.text} {unquote(hit.page)}"
    return is_sexual(words, query) or is_graphic(words, query)


def collect(pages: Iterable[list[Hit]], count: int) -> list[Hit]:
    """The first `count` different hits. Paging stops at a page that adds nothing, as some services repeat one."""
    hits: dict[str, Hit] = {}
    try:
        for _, page in zip(range(MAX_PAGES), pages, strict=False):
            before = len(hits)
            for hit in page:
                hits.setdefault(hit.url, hit)
            if len(hits) >= count:
                break
            if page and len(hits) == before:
                logger.info("The service repeats itself after %d of the %d results wanted", len(hits), count)
                break
    except (AttributeError, LookupError, TypeError) as error:
        raise Refused(f"the reply is not in the documented form ({type(error).__name__})") from error
    return list(hits.values())[:count]


def text_of(value: object, limit: int = 1000) -> str:
    """A field of a reply as one short line, whatever came in its place."""
    text = " ".join(str(value).split())[:limit] if isinstance(value, str | int | float) else ""
    return text.encode(errors="replace").decode()
