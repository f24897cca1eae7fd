"""Loopback servers, and a clock on which their rate limits cost no time."""

import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from pyrate_limiter import clocks, limiter
from standins import Web, draw

from levan.app.cli import main
from levan.web import limits, streams


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        self.route, self.query = unquote(parts.path), dict(parse_qsl(parts.query))
        self.form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        self.server.seen.append(Seen(self))
        routes = self.server.routes
        prefix = max((prefix for prefix in routes if self.route.startswith(prefix)), key=len, default=None)
        self.rest = self.route.removeprefix(prefix or "")
        answer = routes.get(prefix, (b"missing", 404))
        if isinstance(answer, list):  # one answer after the other, and the last for good
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        if callable(answer):
            answer = answer(self)
        if answer is not None:
            self.reply(*answer if isinstance(answer, tuple) else [answer])

    do_POST = do_HEAD = do_GET

    def reply(self, body, status=200, headers=(), cut_at=None):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut_at])
        self.close_connection = cut_at is not None

    def forever(self, start=b"HTTP/1.1 200 OK\r\n\r\n", chunk=bytes(1 << 16), pause=0):
        self.wfile.write(start)
        while True:
            self.wfile.write(chunk)
            time.sleep(pause)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass


class Seen:
    def __init__(self, request):
        self.method, self.route, self.query = request.command, request.route, request.query
        self.headers, self.time = request.headers, limits.time.monotonic()


class Server(ThreadingHTTPServer):
    """`routes` maps the start of a path to a body, (body, status, headers), a function that gives one, or a list."""

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes, self.seen = {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def asked(self, prefix):
        return [request for request in self.seen if request.route.startswith(prefix)]


@pytest.fixture
def serve():
    servers = []

    def start(tls=None):
        servers.append(Server(tls))
        threading.Thread(target=servers[-1].serve_forever, args=[0.005], daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def dead_url():
    """An address of our own at which nothing listens, which is how "no network" looks."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _no_real_service(monkeypatch, tmp_path, dead_url):
    for name in ("BOOKS", "EXTRACT", "COMMONS", "OPENVERSE"):
        monkeypatch.setenv(f"LEVAN_{name}_URL", dead_url)
    for name in ("LEVAN_SEARXNG_URL", "LEVAN_ALLOW_HOSTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LEVAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LEVAN_CONTACT", "someone@example.org")


class Clock:
    """Time that passes only when a thread sleeps. A sleep counts from that thread's last look, so sleeps overlap."""

    def __init__(self):
        self.now, self._looks, self._lock = 1000.0, threading.local(), threading.Lock()

    def monotonic(self):
        self._looks.last = self.now
        return self._looks.last

    def sleep(self, seconds):
        with self._lock:
            self.now = max(self.now, getattr(self._looks, "last", self.now) + seconds + 1e-6)


@pytest.fixture
def clock(monkeypatch):
    """Puts the client's limits and the stand-ins' on one simulated clock."""
    clock = Clock()
    monkeypatch.setattr(limits, "time", clock)
    monkeypatch.setattr(streams, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(limiter, "sleep", clock.sleep)
    monkeypatch.setattr(clocks, "monotonic_ns", lambda: int(clock.monotonic() * 1e9))
    return clock


@pytest.fixture
def run(capsys):
    """Runs the command line, and gives its exit status, output and log."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return end.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def photo():
    return draw


@pytest.fixture
def web(serve, monkeypatch, _no_real_service):
    web = Web(serve())
    paths = {"BOOKS": "/books", "EXTRACT": "/extract", "COMMONS": "/w/api.php", "OPENVERSE": "/v1", "SEARXNG": ""}
    for name, path in paths.items():
        monkeypatch.setenv(f"LEVAN_{name}_URL", web.url + path)
    return web


@pytest.fixture(scope="session")
def background(tmp_path_factory):
    folder = tmp_path_factory.mktemp("background")
    for number in range(120):
        (folder / f"{number}.jpg").write_bytes(draw("clutter", number)[0])
    return folder
