"""Wikimedia Commons, Openverse and SearXNG."""

import os
import threading
import time
from collections.abc import Iterator
from itertools import count as numbers
from typing import Any
from urllib.parse import urlencode, urljoin

from markupsafe import Markup
from requests.utils import get_auth_from_url, urldefragauth
from urllib3.util import make_headers

from levan.errors import InputError
from levan.web.client import contact, host_of
from levan.web.errors import Refused
from levan.web.limits import Gate
from levan.web.phrases import words_of
from levan.web.search import Hit, ImageSearch, collect, text_of


class _Service(ImageSearch):
    """A JSON service at an address that the user may change."""

    title: str

    def __init__(self, url: str) -> None:
        self.client.trust(url)
        self.url = urldefragauth(url).partition("?")[0].rstrip("/")
        login = ":".join(get_auth_from_url(url))
        basic = make_headers(basic_auth=login, basic_auth_encoding="utf-8")["authorization"] if login != ":" else ""
        self._login = {"Authorization": basic} if basic else {}
        self._gate = Gate(1, self.requests_per_minute)

    @property
    def name(self) -> str:
        return f"{self.title} ({host_of(self.url).removesuffix(':443')})"

    def search(self, query: str, count: int, *, thumbnails: bool) -> list[Hit]:
        return collect(self._pages(" ".join(words_of(query)), count, thumbnails), count)

    def _pages(self, query: str, count: int, thumbnails: bool) -> Iterator[list[Hit]]:
        raise NotImplementedError

    def _refusal(self, status: int, detail: object = "") -> Refused:
        return Refused(f"{self.name} answered {status}: {text_of(detail)[:200] or 'not the documented JSON'}")


class Commons(_Service):
    """Wikimedia Commons. It needs no key, and allows twenty times the requests once `LEVAN_CONTACT` is set."""

    title = "Wikimedia Commons"
    notice = "The images are from Wikimedia Commons, each under its own licence."
    IDENTIFIED_PER_MINUTE, UNIDENTIFIED_PER_MINUTE = 190.0, 9.5  # just inside the limits of 200 and 10

    def __init__(self, url: str | None = None) -> None:
        self.requests_per_minute = self.IDENTIFIED_PER_MINUTE if contact() else self.UNIDENTIFIED_PER_MINUTE
        super().__init__(url or os.environ.get("LEVAN_COMMONS_URL") or "https://commons.wikimedia.org/w/api.php")

    def _pages(self, query: str, count: int, thumbnails: bool) -> Iterator[list[Hit]]:
        fields = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "generator": "search",
            "gsrnamespace": 6,
            "gsrsearch": f"{query} filetype:bitmap",
            "gsrlimit": min(count, self.page_size),
            "prop": "imageinfo",
            "iiprop": "url|size|mime|extmetadata",
            "iiurlwidth": 120 if thumbnails else 500,  # two of the few widths that are served
            "iiextmetadatafilter": "Artist|LicenseShortName|Categories",
        }
        position: dict[str, Any] | None = {}
        while position is not None:
            status, answer = self.ask(f"{self.url}?{urlencode(fields | position)}", self._gate, self._login)
            if error := answer.get("error"):
                if error.get("code") == "cirrussearch-offset-too-large":
                    return
                raise self._refusal(status, error.get("info") or error.get("code"))
            if status != 200 or not answer.keys() & {"batchcomplete", "query", "continue"}:
                raise self._refusal(status)
            pages = sorted(answer.get("query", {}).get("pages", []), key=lambda page: page.get("index", 0))
            yield [self._hit(page) for page in pages if page.get("imageinfo") and "thumburl" in page["imageinfo"][0]]
            position = answer.get("continue")

    @staticmethod
    def _hit(page: dict[str, Any]) -> Hit:
        info = page["imageinfo"][0]
        about = {name: str(field.get("value", "")) for name, field in (info.get("extmetadata") or {}).items()}
        return Hit(
            str(info["thumburl"]),  # never the original, which may be a TIFF of 150 MB
            text_of(info.get("descriptionurl")),
            text_of(Markup(about.get("Artist", "")).striptags()),
            text_of(about.get("LicenseShortName")),
            text_of(f"{page.get('title', '')} {about.get('Categories', '')}"),
        )


class Openverse(_Service):
    """Openverse, anonymously or with the key in `OPENVERSE_CLIENT_ID` and `OPENVERSE_CLIENT_SECRET`."""

    title = "Openverse"
    notice = "Made using Openverse, but not endorsed or certified by Openverse. Each image has its own licence."
    DEPTH = 240
    # Page size, searches a minute, searches a day, thumbnails a minute.
    ANONYMOUS, REGISTERED = (20, 19.0, 200, 140.0), (48, 95.0, 10_000, 470.0)

    def __init__(self, url: str | None = None) -> None:
        self._key = {
            name: os.environ.get(f"OPENVERSE_{name.upper()}", "").strip() for name in ("client_id", "client_secret")
        }
        if any(self._key.values()) != all(self._key.values()):
            raise InputError("an Openverse key needs both OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET")
        tier = self.REGISTERED if any(self._key.values()) else self.ANONYMOUS
        self.page_size, self.requests_per_minute, self.requests_per_day, thumbnails_per_minute = tier
        self.thumbnails_per_second = min(self.thumbnails_per_second, thumbnails_per_minute / 60)
        super().__init__(url or os.environ.get("LEVAN_OPENVERSE_URL") or "https://api.openverse.org/v1")
        self._thumbnail_gate = Gate(2, thumbnails_per_minute)
        self._token, self._expiry, self._lock = "", 0.0, threading.Lock()

    def download(self, url: str) -> bytes:
        if url.startswith(f"{self.url}/images/"):  # its thumbnail proxy, which has a quota of its own
            return self.client.download(url, gate=self._thumbnail_gate, headers=self._authorization())
        return super().download(url)

    def _pages(self, query: str, count: int, thumbnails: bool) -> Iterator[list[Hit]]:
        for page in range(1, self.DEPTH // self.page_size + 1):
            fields = {"q": query, "page_size": self.page_size, "page": page, "mature": "false"}
            status, answer = self.ask(f"{self.url}/images/?{urlencode(fields)}", self._gate, self._authorization())
            if status != 200 or "results" not in answer:
                raise self._refusal(status, answer.get("detail"))
            yield [hit for result in answer["results"] if (hit := self._hit(result, thumbnails))]
            if not answer["results"] or page >= answer.get("page_count", -(-answer["result_count"] // self.page_size)):
                return

    @staticmethod
    def _hit(result: dict[str, Any], thumbnails: bool) -> Hit | None:
        # A Commons original can be any size, where the proxy's thumbnail is 600 px wide.
        is_huge = result.get("source") == "wikimedia" or (result.get("width") or 0) > 2048
        url = ((thumbnails or is_huge) and result.get("thumbnail")) or result.get("url")
        if not url or result.get("mature"):
            return None
        licence = f"{text_of(result.get('license'))} {text_of(result.get('license_version'))}".strip().upper()
        tags = " ".join(text_of(tag.get("name")) for tag in result.get("tags") or ())
        return Hit(
            str(url),
            text_of(result.get("foreign_landing_url")),
            text_of(result.get("creator")),
            f"CC {licence}" if licence.startswith("BY") else licence,
            text_of(f"{text_of(result.get('title'))} {tags}"),
        )

    def _authorization(self) -> dict[str, str]:
        if not any(self._key.values()):
            return self._login
        with self._lock:
            if time.time() >= self._expiry:
                form = self._key | {"grant_type": "client_credentials"}
                status, answer = self.ask(f"{self.url}/auth_tokens/token/", self._gate, form=form)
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

    def __init__(self, url: str | None = None) -> None:
        if not (url := url or os.environ.get("LEVAN_SEARXNG_URL")):
            raise InputError("SearXNG needs your server's address: set LEVAN_SEARXNG_URL, or give it as --search")
        super().__init__(url)
        self.url = self.url.removesuffix("/search")

    def search(self, query: str, count: int, *, thumbnails: bool) -> list[Hit]:
        silent: list[object] = []
        hits = collect(self._answers(" ".join(words_of(query)), thumbnails, silent), count)
        if silent and len(hits) < count:  # a blocked engine shrinks the results with no HTTP error
            raise Refused(f"{self.name} gave {len(hits)} results while engines failed: {text_of(str(silent[0]))[:100]}")
        return hits

    def _answers(self, query: str, thumbnails: bool, silent: list[object]) -> Iterator[list[Hit]]:
        for page in numbers(1):
            fields = {"q": query, "categories": "images", "format": "json", "pageno": page, "safesearch": 2}
            status, answer = self.ask(f"{self.url}/search?{urlencode(fields)}", self._gate, self._login)
            if status != 200 or "results" not in answer:
                raise self._refusal(status, "add json to search.formats in its settings" if status == 403 else "")
            silent += answer.get("unresponsive_engines") or ()
            if not answer["results"]:
                return
            yield [hit for result in answer["results"] if (hit := self._hit(result, thumbnails))]

    def _hit(self, result: dict[str, Any], thumbnails: bool) -> Hit | None:
        for name in ("thumbnail_src", "img_src") if thumbnails else ("img_src", "thumbnail_src"):
            if (url := str(result.get(name) or "")).startswith(("http://", "https://", "/")):
                url = f"https:{url}" if url.startswith("//") else urljoin(self.url, url) if url[0] == "/" else url
                return Hit(
                    url, text_of(result.get("url")), text_of(result.get("author")), text=text_of(result.get("title"))
                )
        return None


SERVICES = {"commons": Commons, "openverse": Openverse, "searxng": SearXNG}


def choose(search: str | ImageSearch) -> ImageSearch:
    """The service meant by a name, the address of a SearXNG server, or the user's own object."""
    if isinstance(search, ImageSearch):
        return search
    if isinstance(search, str) and search.startswith(("http://", "https://")):
        return SearXNG(search)
    if str(search).lower() not in SERVICES:
        raise InputError(f"the search must be {', '.join(SERVICES)}, or a SearXNG server's http(s) address")
    return SERVICES[search.lower()]()
