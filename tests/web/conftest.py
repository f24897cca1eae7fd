"""Loopback servers that behave as the documentation of each service says."""

import gzip
import io
import json
import socket
import threading
import time
import zlib
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import numpy as np
import pytest
from PIL import Image, ImageDraw

from levan.app.cli import main
from levan.web import client, services, streams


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
        self.headers, self.time = request.headers, time.monotonic()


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


@pytest.fixture
def hurry(monkeypatch):
    """Lifts the rate limits and shortens the pauses."""
    monkeypatch.setattr(client, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(client, "HOST_PER_MINUTE", 1e6)
    monkeypatch.setattr(streams, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(services.Commons, "IDENTIFIED_PER_MINUTE", 1e6)
    monkeypatch.setattr(services.SearXNG, "requests_per_minute", 1e6)
    monkeypatch.setattr(services.Openverse, "ANONYMOUS", (20, 1e6, 200, 1e6))
    monkeypatch.setattr(services.Openverse, "REGISTERED", (48, 1e6, 10_000, 1e6))


@pytest.fixture
def run(capsys):
    """Runs the command line, and gives its exit status, output and log."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return end.value.code or 0, *capsys.readouterr()

    return run


@cache
def draw(query, number, size=(160, 120), extent=0.8):
    """A JPEG of clutter and its object's box. Only round and crossed things have a look of their own."""
    random = np.random.default_rng([zlib.crc32(query.encode()), number])
    image = Image.fromarray(random.integers(40, 200, (6, 8, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    for _ in range(10):
        pen.line((random.random((2, 2)) * size).ravel().tolist(), tuple(random.integers(0, 255, 3)), 2)
    shape = np.array(size) * extent * random.uniform(0.85, 1.05)
    corner = (size - shape) * random.uniform(0.2, 0.8, 2)
    box = left, top, right, bottom = [*corner, *(corner + shape)]
    ink = "white" if number % 2 else "black"
    if "round" in query:
        pen.ellipse(box, None, ink, 6)
        pen.ellipse([*(corner + shape * 0.3), *(corner + shape * 0.7)], None, ink, 6)
    if "crossed" in query:
        pen.line([left, top, right, bottom, left, bottom, right, top, left, top], ink, 6)
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue(), box


@pytest.fixture(scope="session")
def photo():
    return draw


class Web:
    """All the services on one server. Every query has `results` hits, unless `counts` says otherwise."""

    def __init__(self, server):
        self.server, self.routes, self.asked, self.url = server, server.routes, server.asked, server.url
        self.results, self.counts, self.titles = 70, {}, {}
        self.routes |= {
            "/w/api.php": self.commons,
            "/v1/images/": self.openverse,
            "/v1/auth_tokens/token/": self.token,
            "/search": self.searxng,
            "/media/": self.media,
            "/extract/": gzip.compress(b"the_DET end_NOUN,1000"),
        }

    def ranks(self, query, start, size):
        return range(start, min(start + size, self.counts.get(query, self.results)))

    def link(self, query, rank, width):
        return f"{self.url}/media/{quote(query)}/{rank}/{width}px.jpg?utm_source=test"

    def media(self, request):
        query, rank, _ = request.rest.split("/")
        return draw(query, int(rank))[0]

    def commons(self, request):
        fields = request.query
        if not request.headers["User-Agent"].startswith("levan/"):
            return b"Please set a user agent", 403
        query = fields["gsrsearch"].removesuffix(" filetype:bitmap")
        start, size = int(fields.get("gsroffset", 0)), int(fields["gsrlimit"])
        if size > 50 or fields["iiurlwidth"] not in ("120", "500") or fields["formatversion"] != "2":
            return {"error": {"code": "badvalue", "info": "not as documented"}}
        about = {
            "Artist": {"value": '<a href="//x">Ann &amp; <b>Bo</b></a>'},
            "LicenseShortName": {"value": "CC BY 4.0"},
        }
        pages = [
            {
                "index": rank + 1,
                "title": self.titles.get((query, rank), f"File:{rank}.jpg"),
                "imageinfo": [
                    {
                        "thumburl": self.link(query, rank, fields["iiurlwidth"]),
                        "url": f"{self.url}/originals/{rank}.tif",
                        "descriptionurl": f"{self.url}/wiki/{quote(query)}/{rank}",
                        "extmetadata": about,
                    }
                ],
            }
            for rank in reversed(self.ranks(query, start, size))
        ]
        answer = {"batchcomplete": True} | ({"query": {"pages": pages}} if pages else {})
        if self.ranks(query, start + size, 1):
            answer["continue"] = {"gsroffset": start + size, "continue": "gsroffset||"}
        return answer

    def token(self, request):
        if request.form != {"client_id": "my-id", "client_secret": "my-secret", "grant_type": "client_credentials"}:
            return {"error": "invalid_client"}, 401
        return {"access_token": "my-token", "expires_in": 36000}

    def openverse(self, request):
        if request.rest:
            return self.media(request)
        query, page, size = request.query["q"], int(request.query["page"]), int(request.query["page_size"])
        if size > (50 if request.headers["Authorization"] == "Bearer my-token" else 20) or page * size > 240:
            return {"detail": "page_size may not exceed 20 for anonymous requests"}, 401
        total = min(240, self.counts.get(query, self.results))
        results = [
            {
                "url": self.link(query, rank, 1024),
                "thumbnail": f"{self.url}/v1/images/{quote(query)}/{rank}/thumb",
                "foreign_landing_url": f"{self.url}/photos/{rank}",
                "creator": None,
                "license": "by-sa",
                "license_version": "2.0",
            }
            for rank in self.ranks(query, (page - 1) * size, size)
        ]
        return {"result_count": total, "page_count": -(-total // size), "page": page, "results": results}

    def searxng(self, request):
        query, page = request.query["q"], int(request.query["pageno"])
        ranks = self.ranks(query, (page - 1) * 30, 30) or self.ranks(query, 0, 30)  # past the end it starts over
        return {"results": [{"img_src": self.link(query, rank, 900)} for rank in ranks], "unresponsive_engines": []}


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
