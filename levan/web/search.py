"""The interface to an image search, which users may implement for a service of their own."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from levan.web.client import Client
from levan.web.errors import Refused, Unusable
from levan.web.limits import Gate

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
    thumbnails_per_second = 8.0
    images_per_second = 5.0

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

    def ask(
        self, url: str, gate: Gate, headers: Mapping[str, str] | None = None, form: Mapping[str, str] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """The status and the JSON object of a reply, which is empty if the body is anything else."""
        try:
            reply = self.client.fetch(url, gate=gate, headers=headers, form=form)
        except Unusable as error:
            raise Refused(str(error)) from error
        try:
            answer = json.loads(reply.body)
        except (ValueError, RecursionError):
            answer = None
        return reply.status, answer if isinstance(answer, dict) else {}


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


def text_of(value: object) -> str:
    """A field of a reply as one short line, whatever came in its place."""
    text = " ".join(str(value).split())[:1000] if isinstance(value, str | int | float) else ""
    return text.encode(errors="replace").decode()
