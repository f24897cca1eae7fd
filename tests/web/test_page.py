"""The page of `levan serve`, driven in Chromium."""

import base64
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from made_runs import MARKUP, SIZE, make_run
from playwright.sync_api import expect
from werkzeug.serving import make_server

import levan
from levan.app.site.runs import Runs
from levan.app.site.server import create_app


@pytest.fixture
def page(chromium):
    page, faults = chromium.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    expect.set_options(timeout=60_000)
    yield page
    assert faults == []


@pytest.fixture
def address(tmp_path):
    """Of a server that shows the runs in `tmp_path / "runs"`, and learns none."""
    server = make_server("127.0.0.1", 0, create_app(Runs(tmp_path / "runs"), "secret"), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/?token=secret"
    server.shutdown()
    server.server_close()


@contextmanager
def serving(folder, *options):
    """The address of a `levan serve`, which is killed without notice at the end."""
    command = [sys.executable, "-c", "from levan.app.cli import main; main()", "serve", "--runs", folder, "--port", "0"]
    with subprocess.Popen([*command, "--", *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.kill()


def drop(page, picture):
    transfer = page.evaluate_handle(
        """(encoded) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "photo.jpg"));
            return transfer;
        }""",
        base64.b64encode(picture).decode(),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def click(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def drag(page, start, end):
    """Between two points of the editor's photo, given in its pixels."""
    area = page.locator("#canvas").bounding_box()
    for (x, y), press in (start, page.mouse.down), (end, page.mouse.up):
        page.mouse.move(area["x"] + x / SIZE[0] * area["width"], area["y"] + y / SIZE[1] * area["height"], steps=2)
        press()


def test_the_page_learns_across_a_restart_and_relearns_with_a_correction(page, web, background, tmp_path):
    (tmp_path / "phrases").write_text("round horse")
    options = ["--phrases", tmp_path / "phrases", "--background", background, "--images-per-phrase", "40"]
    options += ["--no-parts", "--jobs", "1"]
    restarted, web.results = threading.Event(), 40
    web.routes["/w/api.php"] = lambda request: restarted.wait(120) and web.commons(request)
    with serving(tmp_path / "runs", *options) as url:
        page.goto(url)
        page.get_by_label("Concept", exact=True).fill("Horse")
        click(page, "Learn")
        expect(page.locator("#log")).to_contain_text("Estimate")
        expect(page.locator("#state")).to_have_text("learning")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    restarted.set()
    with serving(tmp_path / "runs", *options) as url:
        page.goto(url)
        expect(page.locator("#state")).to_have_text("done", timeout=240_000)
        expect(page.locator("#verdict")).to_contain_text("did not train on")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
        assert list(levan.load(tmp_path / "horse.levan").labels) == ["horse"]
        with page.expect_popup() as report:
            page.get_by_role("link", name="Report").click()
        expect(report.value.locator("body")).to_contain_text("round horse")
        report.value.close()

        page.locator(".variation").first.click()
        rejected = page.locator("figure img").first.get_attribute("alt")
        click(page.locator("figure").first, "Reject")
        web.server.seen.clear()
        with page.expect_response("**/learn"):
            click(page, "Relearn now")
        expect(page.locator("#state")).not_to_have_text("done")
        expect(page.locator("#state")).to_have_text("done", timeout=240_000)
        expect(page.locator("#unlearned")).to_be_hidden()
    assert rejected not in (tmp_path / "runs" / "horse" / "boxes.json").read_text()
    assert not web.server.seen


def test_every_kind_of_correction_reaches_the_runs_file(page, address, photo, tmp_path):
    run = make_run(folder := tmp_path / "runs" / "horse", tmp_path / "photos")
    page.goto(address)
    expect(page.locator("#verdict")).to_contain_text("Add more photos.")
    assert "token" not in page.url
    page.get_by_role("link", name="round horse").click()
    cards = page.locator("figure")
    expect(cards.locator(".score")).to_have_text(["0.70", "0.80", "0.90", "1.00"])
    for index, choice in enumerate(["Accept", "Reject", "False alarm"]):
        click(cards.nth(index), choice)
        expect(cards.nth(index)).to_contain_text("Undo")

    cards.nth(3).locator(".stage").click()
    expect(page.locator("#canvas img")).to_have_js_property("naturalWidth", SIZE[0])
    x1, y1, x2, y2 = photo("round horse", 0)[1]
    drag(page, (x2, y2), (x1 + 50, y1 + 40))
    expect(page.locator("#editor-decision")).to_have_text("accepted")
    with page.expect_response("**/corrections"):
        drag(page, (x1 + 20, y1 + 25), (x1 + 30, y1 + 30))
    expect(page.locator("#canvas .box")).to_have_count(1)
    drag(page, (150, 110), (110, 80))
    expect(page.locator("#canvas .handle")).to_have_count(8)
    page.keyboard.press("Escape")

    page.get_by_role("link", name="All variations").click()
    page.get_by_role("link", name="crossed horse").click()
    click(page, "Drop this variation")
    expect(page.locator(".photos")).to_contain_class("dropped")
    page.get_by_role("link", name="Phrases").click()
    click(page.locator("li", has_text="crossed horse"), "Drop")
    page.get_by_role("link", name="Mistakes").click()
    cards.first.locator(".stage").click()
    page.keyboard.press("f")
    expect(page.locator("#editor-decision")).to_have_text("false alarm")
    click(page, "Close")

    saved = list(levan.Corrections(folder))
    kinds = ["set boxes", "drop photo", "false alarm", "set boxes", "drop component", "drop phrase", "false alarm"]
    assert [each.kind for each in saved] == kinds
    assert [each.photos[0] for each in saved[:4]] == [example.photo.path for example in run.examples[3::-1]]
    assert saved[0].boxes[0] == pytest.approx(photo("round horse", 3)[1], abs=0.1)
    assert saved[3].boxes[0] == pytest.approx((x1 + 10, y1 + 5, x1 + 60, y1 + 45), abs=1)
    assert saved[3].boxes[1] == pytest.approx((110, 80, 150, 110), abs=1)

    levan.Corrections(folder).undo(0)  # as from the command line, while the page is open
    page.get_by_role("link", name="Corrections").click()
    expect(page.locator(".lines li")).to_have_count(6)
    click(page.locator(".lines li").first, "Undo")
    expect(page.locator(".lines li")).to_have_count(5)
    assert [each.kind for each in levan.Corrections(folder)] == kinds[1:-1]

    make_run(folder, tmp_path / "photos", found=0.8, earlier=run.verdict)
    expect(page.locator("#verdict .better")).to_have_text("▲ from 50%")


def test_a_dropped_photo_and_deleting(page, address, photo, tmp_path):
    for name in "first", "second":
        make_run(tmp_path / "runs" / name, tmp_path / "photos")
    page.goto(f"{address}#first")
    expect(page.locator(".variation")).to_have_count(2)
    drop(page, photo("round horse", 1000, (320, 240), 0.45)[0])
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 320)
    expect(page.locator("#detector")).to_have_value("learned/first")
    counts = []
    for least in "0.01", "0.99", "0.3":
        page.locator("#least").fill(least)
        counts.append(page.locator("#found li").count())
    assert counts[0] > counts[2] > counts[1] == 0
    click(page.locator("#found li").first, "False alarm")
    expect(page.locator("#unlearned")).to_be_visible()
    assert next(iter(levan.Corrections(tmp_path / "runs" / "first"))).photos[0].exists()
    drop(page, b"text")
    expect(page.get_by_role("alert")).to_contain_text("not an image")

    click(page, "Delete")
    click(page, "Cancel")
    assert (tmp_path / "runs" / "first" / "horse.levan").exists()
    click(page, "Delete")
    click(page, "Delete the run")
    expect(page.locator("#runs li")).to_have_count(1)
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["second"]


def test_250_variations_fit_a_narrow_window_and_names_stay_text(page, address, tmp_path):
    phrases = [MARKUP, "w" * 90, *(f"horse {number}" for number in range(248))]
    make_run(tmp_path / "runs" / "horse", tmp_path / "photos", phrases, each=1)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)
    expect(page.locator(".variation")).to_have_count(250)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Filter by phrase").fill("onerror")
    expect(page.locator(".variation:visible b")).to_have_text([MARKUP])
    for link, shown in (MARKUP, "figure"), ("Phrases", ".lines"), ("Mistakes", "figure"), ("Try a photo", "#drop"):
        page.get_by_role("link", name=link).click()
        expect(page.locator(shown)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img[src=x]").count() == 0
