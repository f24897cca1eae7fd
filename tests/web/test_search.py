import json
import logging

import pytest

from levan import InputError, LevanError
from levan.web import client
from levan.web.errors import Refused
from levan.web.search import Hit, ImageSearch, collect
from levan.web.services import Commons, Openverse, SearXNG, choose
from levan.webly.background import TOPICS, background_pool
from levan.webly.gathering import WebSource, WordSource, narrowed
from levan.webly.sources import FolderSource

HTML = b"<!doctype html><html>Sorry</html>"


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("OPENVERSE_CLIENT_ID", "my-id")
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "my-secret")


@pytest.fixture
def source(web, clock, tmp_path):
    return lambda **options: WebSource("horse", tmp_path / "run", **{"phrases": ["bay horse"]} | options)


@pytest.mark.parametrize(("name", "pages"), [("commons", 2), ("openverse", 4), ("searxng", 3)])
def test_paging_keeps_rank_and_stops(web, clock, name, pages):
    search, web.counts = choose(name), {"rare": 3, "none": 0}
    hits = search.search("bay horse", 64, thumbnails=False)
    assert [int(hit.url.split("/")[-2]) for hit in hits] == list(range(64))
    assert len(web.asked("/")) == pages
    assert [len(search.search(query, 200, thumbnails=True)) for query in ("bay horse", "rare", "none")] == [70, 3, 0]


def test_a_service_that_repeats_its_first_page_is_left_and_said_to(caplog):
    pages = iter([[Hit(str(number)) for number in range(100)]] * 10)
    with caplog.at_level(logging.INFO, "levan"):
        assert len(collect(pages, 1000)) == 100
    assert len(list(pages)) == 8 and "after 100 of the 1000" in caplog.text


def test_queries_stay_words(web):
    Commons().search('-"Bay" insource:/horse/ OR', 4, thumbnails=True)
    assert web.asked("/w/")[0].query["gsrsearch"] == "bay insource horse or filetype:bitmap"


@pytest.mark.parametrize("name", ["commons", "openverse", "searxng"])
def test_sensitive_results_are_left_out_and_made_up_for(web, clock, name):
    titles = ["File:Naked_rider.jpg", "Erotic art", "Nude2", "The corpses", "Blue tits in Essex", "A cockpit"]
    web.titles, web.mature = {("tit", rank): title for rank, title in enumerate(titles)}, [6]
    hits = choose(name).search("tit", 4, thumbnails=False)
    assert [int(hit.url.split("/")[-2]) for hit in hits] == [4, 5, 7, 8]


def test_flickr_is_asked_for_the_size_that_is_needed(web, clock):
    results = [
        {"url": "https://live.staticflickr.com/1/2_3_b.jpg", "thumbnail": "proxy"},
        {"url": "https://live.staticflickr.com/1/4_5_b.jpg", "unstable__sensitivity": ["sensitive_text"]},
    ]
    web.routes["/v1/images/"] = {"result_count": 2, "results": results}
    hits = [hit for thumbnails in (True, False) for hit in Openverse().search("horse", 2, thumbnails=thumbnails)]
    assert [hit.url.rpartition("/")[2] for hit in hits] == ["2_3_m.jpg", "2_3_z.jpg"]


def test_recorded_replies(web, clock, shared):
    def replay(route, name, search, count):
        web.routes[route] = (shared / "services" / "samples" / name).read_bytes()
        return search.search("anything", count, thumbnails=False)

    hits = replay("/w/api.php", "commons-search-hospital.json", Commons(), 3)
    assert [hit.author for hit in hits] == ["Sixflashphoto", "H501zalc", "Donald Lee Pardue"]
    assert (hits[2].licence, hits[2].page.rpartition("/")[0]) == ("CC BY 2.0", "https://commons.wikimedia.org/wiki")
    hits = replay("/w/api.php", "commons-search-jpeg-and-tiff.json", Commons(), 2)
    assert [client.host_of(hit.url) for hit in hits] == ["thumb.wikimedia.org:443"] * 2
    hits = replay("/v1/images/", "openverse-search-coffee.json", Openverse(), 50)
    assert (len(hits), hits[0].author, hits[0].licence) == (4, "Etenil", "CC BY-SA 2.0")


@pytest.mark.parametrize(
    ("name", "answer", "message"),
    [
        ("commons", {"error": {"code": "ratelimited", "info": "Slow down"}}, "Slow down"),
        ("commons", HTML, "not the documented JSON"),
        ("commons", {"query": {"pages": [7]}}, "documented form"),
        ("commons", (b"", 429, {"Retry-After": "9999"}), "429"),
        ("commons", (b"", 404), "404"),
        ("openverse", ({"detail": "page_size may not exceed 20"}, 401), "page_size"),
        ("openverse", (HTML, 403), "403"),
        ("searxng", (HTML, 403), "search.formats"),
        ("searxng", {"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}, "CAPTCHA"),
    ],
)
def test_a_refusal_is_not_empty_and_not_cached(web, source, name, answer, message):
    working = dict(web.routes)
    web.routes |= dict.fromkeys(["/w/api.php", "/v1/images/", "/search"], answer)
    assert message in source(search=name).thumbnails("bay horse", 4).refusal
    web.routes |= working
    assert len(source(search=name).thumbnails("bay horse", 4).photos) == 4


def test_a_refused_second_page_refuses_the_query(web, source):
    web.routes["/w/api.php"] = [web.commons, {"error": {"code": "busy"}}]
    assert "busy" in source().thumbnails("bay horse", 64).refusal


def test_each_result_is_accounted_for_and_fetched_once(web, source, serve, photo, monkeypatch, caplog):
    monkeypatch.setattr(client, "MAX_BYTES", 200_000)
    picture, private = photo("bay horse", 0)[0], serve()
    faults = [
        picture,
        (b"", 404),
        picture[:500],
        lambda request: request.forever(),
        (picture, 200, {"X-Robots-Tag": "noai"}),
        (b"", 302, {"Location": private.url}),
        HTML,
        (picture, 200, {}, 100),
    ]
    web.routes |= {f"/media/bay horse/{rank}/": fault for rank, fault in enumerate(faults, 1)}
    with caplog.at_level(logging.INFO):
        got = source().thumbnails("bay horse", 40)
    assert (len(got.photos), got.failed, got.duplicate, got.refusal) == (32, 7, 1, "")
    assert "bay horse: 40 found, 7 failed, 1 duplicate, 32 kept" in caplog.text
    first = got.photos[0]
    assert (first.page, first.author, first.licence) == (f"{web.url}/wiki/bay%20horse/0", "Ann & Bo", "CC BY 4.0")
    assert not private.seen and not web.asked("/originals")
    web.server.seen.clear()
    assert source().thumbnails("bay horse", 40) == got
    assert {request.route.split("/")[3] for request in web.asked("/")} == {"6", "7", "8"}  # those that may yet work


def test_refused_downloads_do_not_starve_a_phrase(web, source):
    web.routes["/media/"] = [web.media] * 10 + [(b"", 429, {"Retry-After": "900"})]
    assert "downloads were refused" in source().thumbnails("bay horse", 64).refusal
    web.routes["/media/"] = web.media
    assert len(source().thumbnails("bay horse", 64).photos) == 64


def test_a_service_that_keeps_refusing_ends_the_run(web, source):
    web.routes["/w/api.php"], found = (HTML, 403), source()
    assert all(found.thumbnails(phrase, 4).refusal for phrase in "bcde")
    with pytest.raises(LevanError, match=r"403.*resumes"):
        found.thumbnails("f", 4)


def test_openverse_key_is_used_and_stays_secret(web, source, key, tmp_path, caplog, monkeypatch):
    with caplog.at_level(logging.DEBUG):
        found = source(search="openverse")
        assert len(found.thumbnails("bay horse", 50).photos) == 50
        assert len(found.images("bay horse", 2).photos) == 2
        web.routes["/v1/images/"] = {"detail": "no my-token for my-secret"}, 401
        refusal = found.thumbnails("grey horse", 2).refusal
    assert len(web.asked("/v1/auth_tokens")) == 1
    assert {request.headers["Authorization"] for request in web.asked("/v1/images")} == {"Bearer my-token"}
    assert {request.headers["Authorization"] for request in web.asked("/media")} == {None}
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    everything = caplog.text + refusal + written.decode("latin-1")
    assert "401" in refusal and not any(secret in everything for secret in ("my-id", "my-secret", "my-token"))
    assert "not endorsed" in found.notice
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "wrong")
    with pytest.raises(InputError, match="rejects the key"):
        Openverse().search("horse", 1, thumbnails=True)


def test_searxng_login_and_odd_addresses(web, clock):
    results = [{"thumbnail_src": "data:image/png;base64,", "img_src": "//a.invalid/1"}, {"img_src": "/proxy?u=2"}, {}]
    web.routes["/search"] = {"results": results}
    search = SearXNG(f"http://me:hush@{web.server.host}/search")
    hits = search.search("horse", 9, thumbnails=True)
    assert [hit.url for hit in hits] == ["https://a.invalid/1", f"{web.url}/proxy?u=2"]
    assert web.asked("/")[0].headers["Authorization"] == "Basic bWU6aHVzaA==" and "hush" not in search.name


def test_a_search_of_the_users_own(source, photo):
    class Mine(ImageSearch):
        def search(self, query, count, *, thumbnails):
            if query == "grey horse":
                raise Refused("closed today")
            return [Hit(str(n), page="javascript:alert(1)", text="porn" * (n == 3)) for n in range(count)]

        def download(self, url):
            return photo("mine", int(url))[0]

    found = source(search=Mine())
    assert [image.page for image in found.images("bay horse", 4).photos] == [""] * 3
    assert found.images("grey horse", 3).refusal == "closed today"


def test_a_list_of_words_needs_no_corpus(web, clock, tmp_path):
    words = WordSource(["tent", "lake"], tmp_path)
    assert words.phrases() == ["tent", "lake"] and len(words.images("lake", 3).photos) == 3
    assert not web.asked("/extract")


def test_the_background_is_gathered_once_and_leaves_out_the_concept(web, clock, tmp_path):
    web.results, web.titles = 14, {("coast", 3): "File:Two_Horses on a beach.jpg", ("coast", 4): "File:Horseshoe.jpg"}
    web.routes["/media/desert/"] = b"", 500
    assert len(background_pool("horse")) == 14 * (len(TOPICS) - 1) - 1
    del web.routes["/media/desert/"]
    pool = background_pool("horse")
    assert len(pool) == 14 * len(TOPICS) - 1
    web.server.seen.clear()
    assert len(background_pool("forest")) == 14 * (len(TOPICS) - 1)
    assert not web.server.seen
    pool[0].path.unlink()
    assert background_pool("horse") == pool and pool[0].path.exists()


def test_the_budget_goes_to_frequent_phrases_with_something_to_see(source, tmp_path, caplog):
    (corpus := tmp_path / "ngrams").write_text("horse_NOUN was_VERB,9\nbay_ADJ horse_NOUN,8\nold_ADJ horse_NOUN,7")
    with caplog.at_level(logging.INFO):
        assert source(phrases=None, corpus=corpus, max_queries=2).phrases() == ["horse", "bay horse"]
    assert "Trying 2 of 3 phrases" in caplog.text and "Estimate: " in caplog.text
    paper = source(scale="paper")
    assert (paper.max_phrases, paper.images_per_phrase) == (250, 200)


def test_a_list_of_phrases_narrows_a_folder(tmp_path, photo):
    for name in "Bay_horse", "grey_horse":
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").write_bytes(photo(name, 0)[0])
    folder = FolderSource(tmp_path, "horse")
    assert narrowed(folder, phrases=["bay horse"]).phrases() == ["Bay horse"]
    for options, message in ({"phrases": ["old horse"]}, "old horse"), ({"corpus": "arcs"}, "only to a search"):
        with pytest.raises(InputError, match=message):
            narrowed(folder, **options)


def test_the_check_command(web, clock, run):
    web.routes["/books/ngrams/"] = b"horse_NOUN=>white_ADJ\t1950\t10\t3"
    web.routes["/books/syntactic-ngrams/"] = b"a\tred/JJ/amod/2 a/NN/pobj/0\t9\t1950,9"
    status, output, _ = run("check")
    assert status == 0 and [line.split()[0] for line in output.splitlines()] == ["ok"] * 6
    web.routes["/w/api.php"] = json.dumps({"error": {"info": "Go away"}}).encode()
    status, output, _ = run("check", "commons", "openverse")
    assert status == 1 and "Go away" in output and "ok      openverse" in output
