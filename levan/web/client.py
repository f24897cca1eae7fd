"""The one HTTP client: polite to servers, bounded in time and size, and closed to private hosts."""

import logging
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import requests
import urllib3
from protego import Protego
from urllib3.exceptions import InvalidHeader, NewConnectionError
from urllib3.util import parse_url

from levan import __version__
from levan.errors import InputError
from levan.web import limits, wikimedia
from levan.web.errors import Cut, Forbidden, RateLimited, Refused, Unreachable, Unusable
from levan.web.limits import Connections, Throttle
from levan.web.transport import CONNECT_SECONDS, Adapter, guarded, resolve

logger = logging.getLogger(__name__)

DEADLINE_SECONDS = 30.0
MAX_BYTES = 20_000_000
MAX_REDIRECTS = 5
TRIES = 3
PAUSE_SECONDS = 5.0  # the least that Wikimedia asks for when a 429 or 503 names no time
HOST_PER_MINUTE = 240.0
MAX_CRAWL_DELAY_SECONDS = 10.0
CHUNK_BYTES = 1 << 16
_LOOKUP_ERRORS = (socket.gaierror, TimeoutError, UnicodeError)
_BUSY = {429, 502, 503, 504}
_PASSING = {401, 403, 408, 424}  # 424 is how Openverse passes on any failure of the image's own host


@dataclass(frozen=True)
class Reply:
    """A whole reply."""

    host: str
    status: int
    headers: Mapping[str, str]
    body: bytes


def host_of(url: str) -> str:
    """`host:port` of a web address, read by the parser that the connection uses."""
    with suppress(ValueError):
        parts = parse_url(url)
        if parts.scheme in ("http", "https") and parts.host:
            return f"{parts.host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
    raise Forbidden("not an http or https address")


def opts_out(headers: Mapping[str, str]) -> bool:
    """Whether X-Robots-Tag bars machine learning. Repeated headers arrive joined, so whom it addresses is not asked."""
    return bool(re.search(r"\bno(image)?ai\b", headers.get("X-Robots-Tag", ""), re.IGNORECASE))


class Client:
    """Safe to share between threads. Private hosts are reached only if trusted, or named in `LEVAN_ALLOW_HOSTS`."""

    def __init__(self) -> None:
        about = wikimedia.contact() or "learns object detectors from image search"
        self._agent = f"levan/{__version__} ({about}) requests/{requests.__version__}"
        self._adapter = Adapter(pool_connections=32)
        self._allowed = set(os.environ.get("LEVAN_ALLOW_HOSTS", "").lower().replace(",", " ").split())
        self._trusted: set[str] = set()
        self.wikimedia = wikimedia.MediaThrottles()
        self._throttles: dict[str, Throttle] = {}
        self._robots: dict[str, Protego | str] = {}
        self._robots_locks: dict[str, threading.Lock] = {}

    def trust(self, url: str) -> None:
        """Marks the host and port of `url` as a service that the user chose: it may be private, and is not crawled."""
        try:
            host = host_of(url)
        except Forbidden as error:
            raise InputError("a server's address must start with http:// or https:// and name a host") from error
        self._trusted.add(host)

    def download(
        self, url: str, *, throttle: Throttle | None = None, headers: Mapping[str, str] | None = None
    ) -> bytes:
        """The file at an address from a search result, unless its owner opted out."""
        reply = self.fetch(url, throttle=throttle, headers=headers, before=self._ask_robots)
        if opts_out(reply.headers):
            raise Unusable(f"{reply.host} opts out of machine learning")
        if reply.status != 200:
            is_refusal = reply.status in _PASSING or reply.status >= 500
            raise (Refused if is_refusal else Unusable)(f"{reply.host} answered {reply.status}")
        return reply.body

    def fetch(
        self,
        url: str,
        *,
        form: Mapping[str, str] | None = None,
        throttle: Throttle | None = None,
        headers: Mapping[str, str] | None = None,
        before: Callable[[str], None] | None = None,
    ) -> Reply:
        """A GET, or a POST of `form`, within the deadline and the byte limit. A cut reply is asked for again."""

        def once() -> Reply:
            method = "POST" if form else "GET"
            with self.open(url, method, form=form, throttle=throttle, headers=headers, before=before) as response:
                host, body = host_of(response.url), bytearray()
                while max(len(body), response.raw.length_remaining or 0) <= MAX_BYTES:
                    if not (chunk := response.raw.read(CHUNK_BYTES, decode_content=True)):
                        return Reply(host, response.status_code, response.headers, bytes(body))
                    body += chunk
                    (throttle or self._throttle(response.url)).connections.wait_for_bytes(len(chunk))
                raise Unusable(f"{host} sends more than {MAX_BYTES:,} bytes")

        for _ in range(TRIES - 1):
            with suppress(Cut):
                return once()
        return once()

    @contextmanager
    def open(
        self,
        url: str,
        method: str = "GET",
        *,
        form: Mapping[str, str] | None = None,
        throttle: Throttle | None = None,
        headers: Mapping[str, str] | None = None,
        before: Callable[[str], None] | None = None,
        seconds: float | None = None,
    ) -> Iterator[requests.Response]:
        """A reply whose body is still unread, after any redirects and waits. `before` sees each address first."""
        redirects = waits = 0
        while True:
            host = host_of(url)
            if before:
                before(url)
            limit = throttle or self._throttle(url)
            with limit.turn(host), self._send(method, url, form, headers, seconds or DEADLINE_SECONDS) as response:
                if response.status_code in _BUSY:
                    waits += 1
                    reason, pause = f"{host} answered {response.status_code}", _pause(response, waits)
                    limit.pause(pause, reason)
                    if waits == TRIES:
                        raise RateLimited(reason)
                    if pause <= limits.MAX_WAIT_SECONDS:
                        logger.info("%s; waiting %.0f s", reason, pause)
                elif not response.is_redirect:
                    limit.note_answer(_remaining_today(response.headers))
                    yield response
                    return
                elif (redirects := redirects + 1) > MAX_REDIRECTS:
                    raise Unusable(f"{host} redirects more than {MAX_REDIRECTS} times")
                else:
                    try:
                        url = urljoin(url, response.headers["Location"])
                    except ValueError as error:
                        raise Unusable(f"{host} redirects to no valid address") from error
                    if host_of(url) != host:  # secrets stay with the host that they were meant for
                        headers = {name: text for name, text in (headers or {}).items() if name != "Authorization"}
                        form = throttle = None

    def _throttle(self, url: str) -> Throttle:
        if (host := host_of(url)) in wikimedia.MEDIA_HOSTS:
            return self.wikimedia.for_url(url)
        if host not in self._throttles:
            self._throttles.setdefault(host, Throttle(Connections(at_once=2), HOST_PER_MINUTE))
        return self._throttles[host]

    @contextmanager
    def _send(
        self, method: str, url: str, form: Mapping[str, str] | None, headers: Mapping[str, str] | None, seconds: float
    ) -> Iterator[requests.Response]:
        host = host_of(url)
        name = host.rpartition(":")[0]
        is_chosen = host in self._trusted or host in wikimedia.MEDIA_HOSTS or not self._allowed.isdisjoint([host, name])
        headers = {"User-Agent": self._agent, "Accept-Encoding": "gzip", **(headers or {})}
        try:
            request = requests.Request(method, url, headers, data=form).prepare()
        except ValueError as error:
            raise Forbidden("not a valid web address") from error
        settings: dict[str, Any] = dict(requests.Session().merge_environment_settings(url, {}, True, None, None))
        is_proxied = bool(requests.utils.select_proxy(url, settings["proxies"]))
        with guarded(seconds, public_only=not (is_chosen or is_proxied)) as guard:
            try:
                if is_proxied and not is_chosen:  # the proxy makes the connection, so only the name can be checked
                    resolve(name.strip("[]"), public_only=True)
                with self._adapter.send(request, timeout=(CONNECT_SECONDS, DEADLINE_SECONDS), **settings) as response:
                    yield response
            except (requests.RequestException, urllib3.exceptions.HTTPError, *_LOOKUP_ERRORS) as error:
                if not guard.expired:
                    raise _explain(error, host) from None
            if guard.expired:
                raise Refused(f"{host} took more than {seconds:g} s")

    def _ask_robots(self, url: str) -> None:
        host = host_of(url)
        if host in self._trusted or host in wikimedia.MEDIA_HOSTS:  # these have terms of their own for programs
            return
        with self._robots_locks.setdefault(host, threading.Lock()):
            if host not in self._robots:
                self._robots[host] = self._read_robots(host, f"{parse_url(url).scheme}://{host}/robots.txt")
        if isinstance(rules := self._robots[host], str):
            raise Refused(rules)
        if not rules.can_fetch(url, "levan"):
            raise Unusable(f"the robots.txt of {host} forbids it")

    def _read_robots(self, host: str, url: str) -> Protego | str:
        """The rules, or why they cannot be had. By RFC 9309 a missing file allows all, and a failing one nothing."""
        try:
            reply = self.fetch(url)
        except (Refused, Unusable) as error:
            return str(error)
        if reply.status >= 500:
            return f"{host} answered {reply.status} for its robots.txt"
        rules = Protego.parse(reply.body[:500_000].decode("utf-8-sig", "replace") if reply.status == 200 else "")
        if (delay := rules.crawl_delay("levan") or 0) > MAX_CRAWL_DELAY_SECONDS:
            return f"{host} asks for {delay:g} s between requests"
        if delay > 60 / HOST_PER_MINUTE:
            self._throttles[host] = Throttle(Connections(at_once=1), 60 / delay)
        return rules


def _pause(response: requests.Response, waits: int) -> float:
    with suppress(InvalidHeader, OverflowError, ValueError):
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    return PAUSE_SECONDS * waits


def _remaining_today(headers: Mapping[str, str]) -> float:
    """Openverse's count: X-RateLimit-Available-SCOPE, for each scope whose X-RateLimit-Limit-SCOPE is one a day."""
    daily = [name for name in map(str.lower, headers) if name.startswith("x-ratelimit-limit") and "/d" in headers[name]]
    counts = [headers.get(name.replace("-limit", "-available", 1), "") for name in daily]
    return min((int(count) for count in counts if count.isdecimal()), default=float("inf"))


def _explain(error: Exception, host: str) -> Refused:
    if isinstance(error, requests.exceptions.SSLError):
        return Unreachable(f"cannot make a secure connection to {host}")
    if isinstance(error, requests.exceptions.ProxyError):
        return Unreachable(f"cannot reach {host} through the proxy")
    if isinstance(error, requests.ReadTimeout):
        return Refused(f"{host} took more than {DEADLINE_SECONDS:g} s")
    cause = getattr(error.args[0], "reason", None) if error.args else None
    if isinstance(cause, NewConnectionError) or isinstance(error, _LOOKUP_ERRORS):
        return Unreachable(f"cannot reach {host}")
    return Cut(f"the reply of {host} was cut off")
