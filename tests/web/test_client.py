import gzip
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import pairwise

import pytest
import trustme

from levan import InputError
from levan.web import client as http
from levan.web import limits, transport, wikimedia
from levan.web.errors import Cut, Forbidden, Refused, Unreachable, Unusable

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def client(server):
    client = http.Client()
    client.trust(server.url)
    return client


@pytest.fixture
def stranger(server, monkeypatch):
    """A client to which the server is one more host in the search results."""
    monkeypatch.setenv("LEVAN_ALLOW_HOSTS", server.host)
    return http.Client()


@pytest.fixture
def names(monkeypatch):
    """Replaces name lookups by a table. Connections go nowhere, and are listed under "dialled"."""
    table = {"dialled": []}

    def dial(address, *arguments, **options):
        table["dialled"].append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: [(2, 1, 6, "", (a, 0)) for a in table[host]])
    monkeypatch.setattr(transport, "create_connection", dial)
    return table


def test_the_suite_notices_attempts_to_leave_this_machine(escapes):
    # The events are announced by hand: there is no socket and no lookup.
    with pytest.raises(RuntimeError, match="only loopback"):
        sys.audit("socket.connect", None, ("203.0.113.1", 80))
    child = subprocess.run([sys.executable, "-c", "import sys; sys.audit('socket.getaddrinfo', 'a.invalid', 80)"])
    assert child.returncode == 1
    assert escapes.read_text().split() == ["socket.connect", "203.0.113.1", "socket.getaddrinfo", "a.invalid"]
    escapes.unlink()


def test_which_addresses_are_public():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::"""
    assert [address for address in private.split() if transport.is_public(address)] == []
    assert all(map(transport.is_public, ["93.184.216.34", "2606:2800::1", "64:ff9b::93.184.216.34"]))


@pytest.mark.parametrize("addresses", [["10.0.0.5"], ["93.184.216.34", "127.0.0.1"]])
def test_a_name_with_a_private_address_is_not_dialled(names, addresses):
    names["photos.invalid"] = addresses
    with pytest.raises(Forbidden, match="LEVAN_ALLOW_HOSTS"):
        http.Client().download("https://photos.invalid/a.jpg")
    assert names["dialled"] == []


def test_the_checked_address_is_the_one_dialled(names):
    names["photos.invalid"] = ["93.184.216.34"]
    with pytest.raises(Unreachable):
        http.Client().fetch("http://photos.invalid/a.jpg")
    assert names["dialled"] == ["93.184.216.34"]


def test_a_proxy_is_not_asked_for_a_private_host(names, monkeypatch):
    names |= {"photos.invalid": ["10.0.0.5"], "open.invalid": ["93.184.216.34"], "proxy.invalid": ["10.0.0.9"]}
    monkeypatch.setenv("http_proxy", "http://proxy.invalid:3128")
    monkeypatch.delenv("no_proxy")
    with pytest.raises(Forbidden):
        http.Client().fetch("http://photos.invalid/a.jpg")
    with pytest.raises(Unreachable, match="proxy"):
        http.Client().fetch("http://open.invalid/a.jpg")
    assert names["dialled"] == ["10.0.0.9"]


def test_a_lookup_that_hangs_is_given_up(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: release.wait() and [])
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.02)
    with pytest.raises(Unreachable):
        http.Client().fetch("http://photos.invalid/")
    release.set()


def test_only_the_configured_port_of_a_local_host_is_reached(client, server, serve):
    other = serve()
    server.routes["/hop"] = b"", 302, {"Location": f"{other.url}/a.jpg"}
    for url in f"{other.url}/a.jpg", f"{server.url}/hop", f"http://{server.host}@{other.host}/", "file:///a.jpg", "":
        with pytest.raises(Forbidden):
            client.download(url)
    assert other.seen == []


def test_requests_are_honest_and_carry_no_stray_login(client, server, serve, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client.trust((other := serve()).url)
    server.routes["/"] = b"", 302, {"Location": other.url, "Set-Cookie": "a=b"}
    other.routes["/"] = gzip.compress(b"photo"), 200, {"Content-Encoding": "gzip"}
    assert client.download(server.url, headers={"Authorization": "Bearer key"}) == b"photo"
    first, second = server.seen[0].headers, other.seen[0].headers
    assert first["User-Agent"].startswith("levan/") and "(someone@example.org) requests/" in first["User-Agent"]
    assert (first["Authorization"], second["Authorization"], second["Cookie"]) == ("Bearer key", None, None)


@pytest.mark.parametrize("contact", ["me\r\nX-Other: a@b.org", "Ann Smith", "example.org", "me@home", "a@b.org" * 80])
def test_a_contact_that_wikimedia_would_ignore_is_refused(monkeypatch, contact):
    monkeypatch.setenv("LEVAN_CONTACT", contact)
    with pytest.raises(InputError, match="LEVAN_CONTACT"):
        http.Client()


@pytest.mark.parametrize("contact", ["Ann, a.b@cs.example.edu", "https://example.org/~me", "[[User:Ann B]]"])
def test_each_form_of_contact_raises_the_limits(monkeypatch, contact):
    monkeypatch.setenv("LEVAN_CONTACT", contact)
    assert wikimedia.per_minute("searches") == 190


def test_a_pause_for_originals_leaves_thumbnails_open():
    throttles = wikimedia.MediaThrottles()
    throttles.for_url("https://upload.wikimedia.org/wikipedia/commons/4/4a/A.jpg").pause(600, "busy")
    with pytest.raises(Refused, match="10 minutes"), throttles.originals.turn("host"):
        pass
    for host in "thumb", "upload":
        with throttles.for_url(f"https://{host}.wikimedia.org/wikipedia/commons/thumb/4/4a/A.jpg/500px-A.jpg").turn(""):
            pass


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: request.forever(),
        lambda request: request.reply(b"", headers={"Content-Length": 10**9}),
        (gzip.compress(bytes(5_000_000)), 200, {"Content-Encoding": "gzip"}),
    ],
)
def test_the_byte_limit(client, server, monkeypatch, answer):
    monkeypatch.setattr(http, "MAX_BYTES", 100_000)
    server.routes["/"] = answer
    with pytest.raises(Unusable, match="100,000 bytes"):
        client.download(server.url)


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nX-Slow: "])
def test_the_deadline_ends_a_dripping_body_or_header(client, server, monkeypatch, start):
    monkeypatch.setattr(http, "DEADLINE_SECONDS", 0.3)
    server.routes["/"] = lambda request: request.forever(start, b"x", 0.02)
    with pytest.raises(Refused, match="took more than"):
        client.download(server.url)


def test_https_is_verified_guarded_and_timed(serve, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    server, client = serve(context), http.Client()
    server.routes |= {"/": b"photo", "/slow": lambda request: request.forever(chunk=b"x", pause=0.02)}
    look_up = socket.getaddrinfo  # the name must lead to this server alone, and not to ::1 first
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: look_up("127.0.0.1", *rest, **options))
    url = f"https://localhost:{server.server_port}"
    with pytest.raises(Forbidden):
        client.download(url)
    client.trust(url)
    with pytest.raises(Unreachable, match="secure connection"):
        client.download(url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
    assert client.download(url) == b"photo"
    monkeypatch.setattr(http, "DEADLINE_SECONDS", 0.3)
    with pytest.raises(Refused, match="took more than"):
        client.download(f"{url}/slow")


def test_redirects_are_bounded_and_their_bodies_unread(client, server):
    server.routes["/"] = lambda request: request.forever(b"HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n")
    with pytest.raises(Unusable, match="redirects more than 5"):
        client.download(server.url)


def test_a_picture_that_redirects_to_an_endless_stream_is_given_up(client, server, monkeypatch):
    monkeypatch.setattr(http, "MAX_BYTES", 100_000)
    server.routes["/a.png"] = b"", 302, {"Location": "/live"}
    server.routes["/live"] = lambda request: request.forever(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp2t\r\n\r\n")
    with pytest.raises(Unusable, match="100,000 bytes"):
        client.download(f"{server.url}/a.png")


def test_a_cut_body_is_asked_for_again(client, server):
    cut = b"photo", 200, {}, 2
    server.routes |= {"/once": [cut, b"photo"], "/always": cut}
    assert client.download(f"{server.url}/once") == b"photo"
    with pytest.raises(Cut):
        client.download(f"{server.url}/always")


def test_retry_after_is_obeyed(client, server):
    server.routes["/"] = [(b"", 429, {"Retry-After": "1"}), (b"", 503, {"Retry-After": "soon"}), b"photo"]
    assert client.download(server.url) == b"photo"
    assert server.seen[1].time - server.seen[0].time >= 1


@pytest.mark.parametrize(
    ("wait", "requests"),
    [("3600", 1), (formatdate(time.time() + 9000, usegmt=True), 1), ("0", 9)],
    ids=["seconds", "date", "again"],
)
def test_a_host_that_wants_a_long_rest_gets_it(client, server, wait, requests):
    server.routes["/"] = b"", 429, {"Retry-After": wait}
    for _ in range(5):
        with pytest.raises(Refused, match="429"):
            client.download(server.url)
    assert len(server.seen) == requests


def test_one_address_that_stays_busy_does_not_close_its_host(client, server):
    server.routes |= {"/bad": (b"", 429), "/good": b"photo"}
    for _ in range(4):
        with pytest.raises(Refused):
            client.download(f"{server.url}/bad")
        assert client.download(f"{server.url}/good") == b"photo"


def test_at_most_two_downloads_at_once(client, server):
    active, peaks = [], []

    def slowly(request):
        active.append(request)
        peaks.append(len(active))
        time.sleep(0.05)
        active.remove(request)
        return b"photo"

    server.routes["/"] = slowly
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(client.download, [server.url] * 12)) == {b"photo"}
    assert max(peaks) == 2


def test_a_throttle_spaces_requests_and_bytes(clock):
    connections = limits.Connections(at_once=1, megabits_per_second=0.8)
    throttle, starts = limits.Throttle(connections, per_minute=20), []
    for _ in range(4):
        with throttle.turn("host"):
            starts.append(clock.now)
    assert [later - earlier for earlier, later in pairwise(starts)] == pytest.approx([3, 3, 3], abs=0.01)
    for _ in range(104):
        connections.wait_for_bytes(50_000)
    assert clock.now - starts[-1] == pytest.approx(50, abs=0.1)


def test_a_crawl_delay_is_kept(stranger, server):
    server.routes |= {"/robots.txt": b"User-agent: *\nCrawl-delay: 7", "/": b"photo"}
    for name in "ab":
        stranger.download(f"{server.url}/{name}.jpg")
    assert server.seen[2].time - server.seen[1].time == pytest.approx(7, abs=0.1)


def test_robots_txt_is_read_once_and_binds_redirects_too(stranger, server):
    server.routes |= {
        "/robots.txt": b"User-agent: *\nAllow: /\n\nUser-agent: levan\nDisallow: /private/",
        "/hop": (b"", 302, {"Location": "/private/a.jpg"}),
        "/": b"photo",
    }
    assert stranger.download(f"{server.url}/a.jpg") == b"photo"
    for path in "/private/a.jpg", "/hop":
        with pytest.raises(Unusable, match=r"robots\.txt"):
            stranger.download(server.url + path)
    assert [request.route for request in server.seen] == ["/robots.txt", "/a.jpg", "/hop"]


@pytest.mark.parametrize("robots", [(b"", 500), b"User-agent: *\nCrawl-delay: 600"])
def test_a_host_with_a_failing_robots_txt_or_a_long_delay_is_left_alone(stranger, server, robots):
    server.routes |= {"/robots.txt": robots, "/": b"photo"}
    with pytest.raises(Refused):
        stranger.download(f"{server.url}/a.jpg")
    assert not server.asked("/a.jpg")


def test_noai_is_obeyed(stranger, server):
    server.routes["/tag/"] = lambda request: (b"photo", 200, {"X-Robots-Tag": request.rest})
    assert stranger.download(f"{server.url}/tag/noarchive") == b"photo"
    for tag in "noai", "nofollow, NoImageAI":
        with pytest.raises(Unusable, match="opts out"):
            stranger.download(f"{server.url}/tag/{tag}")
