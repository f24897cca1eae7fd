import gzip
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import levan
from levan.images.boxes import iou


@pytest.fixture
def horses(web):
    """Books that know two kinds of horse that can be seen, and others that cannot."""
    partners = {"round_ADJ": 9, "crossed_VERB": 8, "particular_ADJ": 7, "sexy_ADJ": 6, "rare_ADJ": 5, "shy_ADJ": 4}
    lines = "".join(f"{partner} horse_NOUN,{count}000\n" for partner, count in partners.items())
    web.routes["/extract/h.csv.gz"] = gzip.compress(lines.encode())
    web.routes["/books/"] = gzip.compress(b"zoo\told/JJ/amod/2 zoo/NN/pobj/0\t9\t1950,9\n")
    web.results, web.counts = 13, {"round horse": 64, "crossed horse": 64, "particular horse": 64, "rare horse": 0}
    return web


def test_from_a_word_to_a_detector_through_faults(horses, clock, run, photo, tmp_path):
    def commons(request):
        is_shy = request.query["gsrsearch"].startswith("shy")
        return {"error": {"code": "busy", "info": "Search is too busy"}} if is_shy else horses.commons(request)

    horses.routes |= {
        "/w/api.php": [(b"", 429, {"Retry-After": "0"}), commons],
        "/media/round horse/1/": b"<html>Not here</html>",
        "/media/round horse/2/": (photo("round horse", 2)[0], 200, {}, 300),
        "/media/round horse/3/120": lambda request: request.reply(b"", headers={"Content-Length": 10**10}),
    }
    status, output, log = run("learn", "horse", "--out", tmp_path / "run", "--jobs", 1)
    assert status == 0, log
    model, report = output.splitlines()
    assert log.index("Estimate") < log.index("found")

    detector = levan.load(model)
    for phrase in "round horse", "crossed horse":
        picture, box = photo(phrase, 1000, (320, 240), 0.45)
        found = detector.detect(picture)
        assert (found.labels[0], found.phrases[0]) == ("horse", phrase)
        assert iou(found.boxes[:1], np.array([box]))[0, 0] > 0.5

    searches = [(r.query["gsrsearch"].rpartition(" ")[0], r.query["iiurlwidth"]) for r in horses.asked("/w/")]
    assert {query for query, width in searches if "horse" in query and width == "500"} == {
        "round horse",
        "crossed horse",
    }
    assert not any("sexy" in query for query, _ in searches)
    page = (tmp_path / "run" / "report.html").read_text()
    assert report.endswith("report.html")
    for text in "Search is too busy", "Ann &amp; Bo", "CC BY 4.0", f"{horses.url}/wiki/", "Wikimedia Commons":
        assert text in page

    # The next run asks again for what was refused, and for no other search.
    horses.server.seen.clear()
    horses.routes["/w/api.php"] = horses.commons
    again = levan.learn("horse", out=tmp_path / "run", n_jobs=1)
    assert [request.query["gsrsearch"] for request in horses.asked("/w/")] == ["shy horse filetype:bitmap"]
    assert np.array_equal(again.detect(picture).boxes, found.boxes)


@pytest.mark.parametrize("name", ["openverse", "searxng"])
def test_the_other_services_reach_a_detector(horses, clock, photo, background, tmp_path, monkeypatch, name):
    monkeypatch.setenv("OPENVERSE_CLIENT_ID", "my-id")
    monkeypatch.setenv("OPENVERSE_CLIENT_SECRET", "my-secret")
    search = name if name == "openverse" else f"http://me:my-secret@{horses.server.host}"
    options = {"phrases": ["round horse"], "images_per_phrase": 40, "parts": False, "n_jobs": 1}
    detector = levan.learn("horse", search=search, background=background, out=tmp_path / "run", **options)
    picture, box = photo("round horse", 1000, (320, 240), 0.45)
    assert iou(detector.detect(picture).boxes[:1], np.array([box]))[0, 0] > 0.5
    written = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(b"my-secret" in content or b"my-token" in content for content in written)


@pytest.mark.parametrize("given", ["nothing", "--phrases", "--images"])
def test_no_network_names_the_way_out(run, photo, tmp_path, given):
    (tmp_path / "phrases").write_text("bay horse")
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "1.jpg").write_bytes(photo("bay horse", 1)[0])
    options = [] if given == "nothing" else [given, tmp_path / given[2:]]
    status, _, log = run("learn", "horse", "--out", tmp_path / "run", *options)
    assert status == 1
    assert all(text in log.splitlines()[-1] for text in ("cannot reach", "--images", "--background"))


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_does_not_wait_for_a_host_that_asked_for_a_pause(horses, background, tmp_path):
    asked = threading.Event()
    horses.routes["/media/"] = lambda request: asked.set() or (b"", 429, {"Retry-After": "110"})
    (tmp_path / "phrases").write_text("round horse")
    options = ["--phrases", tmp_path / "phrases", "--background", background, "--out", tmp_path / "run"]
    command = [sys.executable, "-m", "levan.app.site.worker", "learn", "horse", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
