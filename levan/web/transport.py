"""Connections that go only to public addresses, and that end at a deadline whatever the server does."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NewConnectionError
from urllib3.util.connection import create_connection

from levan.web.errors import Forbidden

CONNECT_SECONDS = 4.0
# IPv6 ranges whose last 32 bits are an IPv4 address: compatible, mapped and NAT64.
_WRAPPED_IPV4 = [ipaddress.ip_network(text) for text in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]


def is_public(address: str) -> bool:
    """Whether a numeric address lies on the open internet."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _WRAPPED_IPV4):
            ip = ipaddress.IPv4Address(ip.packed[-4:])
        elif ip.sixtofour or ip.teredo or ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def resolve(host: str, *, public_only: bool) -> list[str]:
    """The first address of `host` in each family. With no network the system's lookup can hang, so it is timed."""
    answer: Future[list[Any]] = Future()

    def look_up() -> None:
        try:
            answer.set_result(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=look_up, daemon=True).start()
    first: dict[int, str] = {}
    for family, *_, (address, *_) in answer.result(2 * CONNECT_SECONDS):
        if public_only and not is_public(address):
            raise Forbidden(f"{host} is a private or local host; to use it, name it in LEVAN_ALLOW_HOSTS")
        first.setdefault(family, address)
    return list(first.values())


@dataclass
class RequestGuard:
    """Where one request may connect and whether its time is up, which its connection finds through its thread."""

    public_only: bool
    connection: socket.socket | None = None
    expired: bool = False

    def expire(self) -> None:
        self.expired = True
        if self.connection:
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)


_current = threading.local()


@contextmanager
def guarded(seconds: float, *, public_only: bool) -> Iterator[RequestGuard]:
    """Applies to this thread's next request. After `seconds` its socket is shut, which ends any read."""
    guard = _current.guard = RequestGuard(public_only)
    timer = threading.Timer(seconds, guard.expire)
    timer.daemon = True
    timer.start()
    try:
        yield guard
    finally:
        timer.cancel()


class _Connection(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connects to the very address that was checked, so that a name cannot change its meaning in between."""
        with suppress(OSError, UnicodeError):
            for address in resolve(self.host, public_only=_current.guard.public_only):
                with suppress(OSError):
                    return create_connection((address, self.port), CONNECT_SECONDS, socket_options=self.socket_options)
        raise NewConnectionError(self, "no connection")

    def getresponse(self) -> Any:
        _current.guard.connection = self.sock
        if _current.guard.expired:
            raise TimeoutError
        return super().getresponse()


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


class Adapter(HTTPAdapter):
    """Sends one request inside `guarded`. Unlike a session it follows no redirect and adds no cookie or netrc login."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        if isinstance(manager, urllib3.ProxyManager):
            manager.pool_classes_by_scheme = self.poolmanager.pool_classes_by_scheme
        return manager
