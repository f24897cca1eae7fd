"""Wikimedia Commons, Openverse and SearXNG."""

import json
import os
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from itertools import count as numbers
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin

from markupsafe import Markup
from requests.utils import get_auth_from_url, urldefragauth
from urllib3.util import make_headers

from levan.errors import InputError
from levan.web import client, wikimedia
from levan.web.client import host_of
from levan.web.errors import RateLimited, Refused, Unusable
from levan.web.limits import SAFE_SHARE, Connections, Throttle
from levan.web.phrases import words_of
from levan.web.search import Hit, ImageSearch, collect, is_sensitive, text_of

FASTEST_PER_SECOND = 9.0  # what the estimate expects of two connections, where no limit is lower
MAX_TEXT = 4000  # characters of a result's title and tags, all of which the filter of sensitive results reads


class _Service(ImageSearch):
    """A JSON service at an address that the user may change."""

    title: str

    def __init__(self, url: str) -> None:
        self.client.trust(url)
        self.url = urldefragauth(url).partition("?")[0].rstrip("/")
        login = ":".join(get_auth_from_url(url))
        basic = make_headers(basic_auth=login, basic_auth_encoding="utf-8")["authorization"] if login != ":" else ""
        self._login = {"Authorization": basic} if basic else {}
        self._throttle = Throttle(Connections(at_once=1), self.requests_per_minute, self.requests_per_day)

    @property
    def name(self) -> str:
        return f"{self.title} ({host_of(self.url).removesuffix(':443')})"

    def search(self, query: str, count: int, *, thumbnails: bool) -> list[Hit]:
        pages = self._pages(" ".join(words_of(query)), thumbnails)
        return collect(([hit for hit in page if not is_sensitive(hit, query)] for page in pages), count)

    @abstractmethod
    def _pages(self, query: str, thumbnails: bool) -> Iterator[list[Hit]]:
        """The results, a request at a time."""

    def _ask(
        self, url: str, headers: Mapping[str, str] | None = None, form: Mapping[str, str] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """The status and the JSON object of a reply, empty if the body is anything else. Passing errors are retried."""
        for attempt in range(1, client.TRIES + 1):
            try:
                reply = self.client.fetch(url, throttle=self._throttle, headers=headers, form=form)
            except Unusable as error:
                raise Refused(str(error)) from error
            answer = _json_object(reply.body)
            if not self._is_passing(reply.status, answer):
                break
            self._throttle.pause(client.PAUSE_SECONDS * attempt, f"{self.name} is busy")
        return reply.status, answer

    def _is_passing(self, status: int, answer: dict[str, Any]) -> bool:
        return status in (408, 424, 500)

    def _refusal(self, status: int, detail: object = "") -> Refused:
        return Refused(f"{self.name} answered {status}: {text_of(detail, 200) or 'not the documented JSON'}")


class Commons(_Service):
    """Wikimedia Commons. It needs no key, and allows twenty times the requests once `LEVAN_CONTACT` is set."""

    title = "Wikimedia Commons"
    notice = "The images are from Wikimedia Commons, each under its own licence."
    PASSING_ERRORS = ("cirrussearch-too-busy-error", "cirrussearch-backend-error", "ratelimited", "maxlag")

    def __init__(self, url: str | None = None) -> None:
        self.requests_per_minute = wikimedia.per_minute("searches")
        self.images_per_second = min(FASTEST_PER_SECOND, wikimedia.per_minute("thumbnails") / 60)
        self.thumbnails_per_second = self.images_per_second
        super().__init__(url or os.environ.get("LEVAN_COMMONS_URL") or "https://commons.wikimedia.org/w/api.php")

    def download(self, url: str) -> bytes:
        return self.client.download(url, throttle=self.client.wikimedia.for_url(url))  # on a mirror's host too

    def _is_passing(self, status: int, answer: dict[str, Any]) -> bool:
        return super()._is_passing(status, answer) or answer.get("error", {}).get("code") in self.PASSING_ERRORS

    def _pages(self, query: str, thumbnails: bool) -> Iterator[list[Hit]]:
        fields = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "generator": "search",
            "gsrnamespace": 6,
            "gsrsearch": f"{query} filetype:bitmap",
            "gsrlimit": self.page_size,
            "prop": "imageinfo",
            "iiprop": "url|size|mime|extmetadata",
            "iiurlwidth": 120 if thumbnails else 500,  # two of the few widths that are served
            "iiextmetadatafilter": "Artist|LicenseShortName|Categories",
        }
        position: dict[str, Any] | None = {}
        while position is not None:
            status, answer = self._ask(f"{self.url}?{urlencode(fields | position)}", self._login)
            if error := answer.get("error"):
                if error.get("code") == "cirrussearch-offset-too-large":
                    return
                raise self._refusal(status, error.get("info") or error.get("code"))
            if status != 200 or not answer.keys() & {"batchcomplete", "query", "continue"}:
                raise self._refusal(status)
            pages = sorted(answer.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0))
            yield [hit for page in pages if (hit := self._hit(page))]
            position = answer.get("continue")

    @staticmethod
    def _hit(page: dict[str, Any]) -> Hit | None:
        """None unless there is a true thumbnail. A file no wider than was asked for has its original in that place,
        and originals are limited ten times as strictly."""
        info = (page.get("imageinfo") or [{}])[0]
        url = str(info.get("thumburl") or "")
        if not url or url.partition("?")[0] == str(info.get("url")).partition("?")[0] or wikimedia.is_original(url):
            return None
        about = {name: str(field.get("value", "")) for name, field in (info.get("extmetadata") or {}).items()}
        return Hit(
            url,
            text_of(info.get("descriptionurl")),
            text_of(Markup(about.get("Artist", "")).striptags()),
            text_of(about.get("LicenseShortName")),
            text_of(f"{page.get('title', '')} {about.get('Categories', '')}", MAX_TEXT),
        )


class _Tier(NamedTuple):
    """Openverse's limits on one kind of caller."""

    page_size: int
    searches_per_minute: float
    searches_per_day: float
    thumbnails_per_minute: float
    thumbnails_per_day: float


class Openverse(_Service):
    """Openverse, anonymously or with the key in `OPENVERSE_CLIENT_ID` and `OPENVERSE_CLIENT_SECRET`."""

    title = "Openverse"
    notice = "Made using Openverse, but not endorsed or certified by Openverse. Each image has its own licence."
    DEPTH = 240
    thumbnails_per_second = images_per_second = 4.5  # mostly from one host, Flickr, and some through the proxy
    ANONYMOUS = _Tier(20, 20, 200, 150, 1000)
    REGISTERED = _Tier(48, 100, 10_000, 500, float("inf"))

    def __init__(self, url: str | None = None) -> None:
        self._key = {
            name: os.environ.get(f"OPENVERSE_{name.upper()}", "").strip() for name in ("client_id", "client_secret")
        }
        if any(self._key.values()) != all(self._key.values()):
            raise InputError("an Openverse key needs both OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET")
        self._has_key = all(self._key.values())
        tier = self.REGISTERED if self._has_key else self.ANONYMOUS
        self.page_size, self.requests_per_day = tier.page_size, tier.searches_per_day
        self.requests_per_minute = SAFE_SHARE * tier.searches_per_minute
        proxy_per_minute = SAFE_SHARE * tier.thumbnails_per_minute
        if self._has_key:
            self.thumbnails_per_second = min(FASTEST_PER_SECOND, proxy_per_minute / 60)
        super().__init__(url or os.environ.get("LEVAN_OPENVERSE_URL") or "https://api.openverse.org/v1")
        self._proxy_throttle = Throttle(Connections(at_once=2), proxy_per_minute, tier.thumbnails_per_day)
        self._token, self._expiry, self._lock = "", 0.0, threading.Lock()

    def download(self, url: str) -> bytes:
        if url.startswith(f"{self.url}/images/"):  # its thumbnail proxy, which has a quota of its own
            return self.client.download(url, throttle=self._proxy_throttle, headers=self._authorization())
        return super().download(url)

    def _pages(self, query: str, thumbnails: bool) -> Iterator[list[Hit]]:
        for page in range(1, self.DEPTH // self.page_size + 1):
            # No `mature`: any value of it, "false" too, turns sensitive results on.
            fields = {"q": query, "page_size": self.page_size, "page": page}
            status, answer = self._ask(f"{self.url}/images/?{urlencode(fields)}", self._authorization())
            if status != 200 or "results" not in answer:
                raise self._refusal(status, answer.get("detail"))
            yield [hit for result in answer["results"] if (hit := self._hit(result, thumbnails))]
            if not answer["results"] or page >= answer.get("page_count", -(-answer["result_count"] // self.page_size)):
                return

    def _address(self, result: dict[str, Any], thumbnails: bool) -> str:
        """The proxy's copy, 600 px wide, or the provider's own file.

        Without a key, a day's quota of the proxy is less than one run's thumbnails, so it is kept for huge files.
        """
        url = str(result.get("url") or "")
        is_huge = result.get("source") == "wikimedia" or wikimedia.is_original(url) or (result.get("width") or 0) > 2048
        if result.get("thumbnail") and (is_huge or not url or (thumbnails and self._has_key)):
            return str(result["thumbnail"])
        # Flickr names a size by a letter: b is 1,024 px, z 640 and m 240.
        return re.sub(r"^(https://[\w.]+\.staticflickr\.com/.+)_b\.jpg$", rf"\1_{'m' if thumbnails else 'z'}.jpg", url)

    def _hit(self, result: dict[str, Any], thumbnails: bool) -> Hit | None:
        url = self._address(result, thumbnails)
        if not url or result.get("mature") or result.get("unstable__sensitivity"):
            return None
        licence = f"{text_of(result.get('license'))} {text_of(result.get('license_version'))}".strip().upper()
        tags = " ".join(text_of(tag.get("name")) for tag in result.get("tags") or ())
        return Hit(
            url,
            text_of(result.get("foreign_landing_url")),
            text_of(result.get("creator")),
            f"CC {licence}" if licence.startswith("BY") else licence,
            text_of(f"{text_of(result.get('title'))} {tags}", MAX_TEXT),
        )

    def _authorization(self) -> dict[str, str]:
        if not self._has_key:
            return self._login
        with self._lock:
            if time.time() >= self._expiry:
                form = self._key | {"grant_type": "client_credentials"}
                status, answer = self._ask(f"{self.url}/auth_tokens/token/", form=form)
                if status in (400, 401):
                    raise InputError(f"{self.name} rejects the key in OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET")
                if status != 200 or not text_of(answer.get("access_token")):
                    raise self._refusal(status)
                self._token = text_of(answer["access_token"])
                self._expiry = time.time() + 0.9 * answer.get("expires_in", 3600)
        return {"Authorization": f"Bearer {self._token}"}

    def _refusal(self, status: int, detail: object = "") -> Refused:
        text = str(detail or "")
        for secret in filter(None, [*self._key.values(), self._token]):  # a server may quote the request
            text = text.replace(secret, "[key]")
        return super()._refusal(status, text)


class SearXNG(_Service):
    """The user's own SearXNG server, with `json` among its `search.formats`."""

    title = "SearXNG"
    notice = "The images were found through SearXNG, which knows no licences. Their owners keep all rights."
    requests_per_minute = 30.0  # each one goes on to engines that block busy clients
    page_size = 30
    HEADERS = (("Accept", "application/json, */*"), ("Accept-Language", "en"))  # its limiter refuses a client without
    LIMITER = (
        "If SearXNG's limiter is on, it allows four JSON requests an hour: add this machine to "
        "botdetection.ip_lists.pass_ip in limiter.toml, or set server.limiter to false"
    )

    def __init__(self, url: str | None = None) -> None:
        if not (url := url or os.environ.get("LEVAN_SEARXNG_URL")):
            raise InputError("SearXNG needs your server's address: set LEVAN_SEARXNG_URL, or give it as --search")
        super().__init__(url)
        self.url = self.url.removesuffix("/search")
        self._failed_engines: list[object] = []

    def search(self, query: str, count: int, *, thumbnails: bool) -> list[Hit]:
        self._failed_engines.clear()
        try:
            hits = super().search(query, count, thumbnails=thumbnails)
        except RateLimited as error:
            raise RateLimited(f"{error}. {self.LIMITER}") from error
        if self._failed_engines and len(hits) < count:  # a blocked engine shrinks the results with no HTTP error
            engine = text_of(str(self._failed_engines[0]), 100)
            raise Refused(f"{self.name} gave {len(hits)} results while engines failed: {engine}")
        return hits

    def _pages(self, query: str, thumbnails: bool) -> Iterator[list[Hit]]:
        for page in numbers(1):
            fields = {"q": query, "categories": "images", "format": "json", "pageno": page, "safesearch": 2}
            status, answer = self._ask(f"{self.url}/search?{urlencode(fields)}", dict(self.HEADERS) | self._login)
            if status != 200 or "results" not in answer:
                raise self._refusal(status, "add json to search.formats in its settings" if status == 403 else "")
            self._failed_engines += answer.get("unresponsive_engines") or ()
            if not answer["results"]:
                return
            yield [hit for result in answer["results"] if (hit := self._hit(result, thumbnails))]

    def _hit(self, result: dict[str, Any], thumbnails: bool) -> Hit | None:
        wants_small = thumbnails or wikimedia.is_original(str(result.get("img_src")))
        text = text_of(f"{text_of(result.get('title'))} {text_of(result.get('content'))}")
        for name in ("thumbnail_src", "img_src") if wants_small else ("img_src", "thumbnail_src"):
            if (url := str(result.get(name) or "")).startswith(("http://", "https://", "/")):
                url = f"https:{url}" if url.startswith("//") else urljoin(self.url, url) if url[0] == "/" else url
                return Hit(url, text_of(result.get("url")), text_of(result.get("author")), text=text)
        return None


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


SERVICES: dict[str, Callable[[], ImageSearch]] = {"commons": Commons, "openverse": Openverse, "searxng": SearXNG}


def choose(search: str | ImageSearch) -> ImageSearch:
    """The service meant by a name, the address of a SearXNG server, or the user's own object."""
    if isinstance(search, ImageSearch):
        return search
    if isinstance(search, str) and search.startswith(("http://", "https://")):
        return SearXNG(search)
    if str(search).lower() not in SERVICES:
        raise InputError(f"the search must be {', '.join(SERVICES)}, or a SearXNG server's http(s) address")
    return SERVICES[search.lower()]()
