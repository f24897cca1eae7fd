import base64
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

import levan
from levan.app.site import runs as runs_module
from levan.app.site import server
from levan.app.site.runs import Runs
from levan.dpm.model import Component, Model

MARKUP = "../<img src=x onerror=alert(1)>"


def save_model(path, phrase="bay horse"):
    levan.Detector([Model("horse", (Component(np.zeros((5, 5, 32)), phrase=phrase),))]).save(path)


def wait_for(runs, name, state):
    deadline = time.monotonic() + 60
    while runs.all()[name].state != state:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Runs whose learning is a program that logs its arguments, and waits to be stopped if the concept is "slow"."""
    script = "import sys; print(sys.argv[1:], file=sys.stderr); sys.argv[-1] == 'slow' and sys.exit(sys.stdin.read())"
    monkeypatch.setattr(runs_module, "WORKER", (sys.executable, "-c", script))
    with Runs(tmp_path / "runs") as runs:
        yield runs


@pytest.fixture
def site(runs):
    return server.create_app(runs).test_client()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Host": "127.0.0.1.other.invalid:8000", "Origin": "http://127.0.0.1.other.invalid:8000"},
        {"Origin": "https://other.invalid"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_cannot_drive_or_read_it(site, runs, headers):
    assert site.post("/runs", data={"concept": "horse"}, headers=headers).status_code == 403
    assert site.get("/runs", headers=headers).status_code == 403
    assert runs.all() == {}


@pytest.mark.parametrize("concept", [MARKUP, "/etc/horse", "..\\horse", "--images=/", "cheval é"])
def test_a_name_stays_in_the_runs_folder_and_out_of_the_options(site, runs, tmp_path, concept):
    name = site.post("/runs", data={"concept": concept}, headers={"Origin": "http://localhost"}).json["name"]
    wait_for(runs, name, "done")
    assert {path.parent for path in tmp_path.rglob("*.*") if path.is_file()} == {runs.folder / name}
    assert site.get(f"/runs/{quote(name)}").json["log"][0].endswith(f"'--', {concept!r}]")


def test_bad_requests_get_their_reason(site, runs, tmp_path):
    save_model(tmp_path / "outside.levan")
    save_model(runs.folder / "horse" / "horse.levan")
    for form in {"concept": ".."}, {"concept": "x" * 101}, {"concept": "cat", "pos": "--help"}, {"concept": "horse"}:
        assert site.post("/runs", data=form).status_code == 400
    for path in "/runs/../model", "/runs/%2E%2E/model", "/runs/horse/report":
        assert site.get(path).status_code == 404
    assert site.post("/detect", query_string={"detector": tmp_path / "outside.levan"}).status_code == 404
    for body, message in (b"text", "not an image"), (bytes(server.MAX_UPLOAD_BYTES + 1), "at most 20,000,000"):
        assert message in site.post("/detect?detector=learned/horse", data=body).json["error"]


def test_bundled_detectors_are_offered(site, tmp_path, photo, monkeypatch):
    save_model(tmp_path / "pony.levan")
    monkeypatch.setattr(server, "BUNDLED", tmp_path)
    monkeypatch.setattr(server, "bundled_names", lambda: ["pony"])
    assert site.get("/runs").json["detectors"] == ["bundled/pony"]
    assert site.post("/detect?detector=bundled/pony", data=photo("any", 0)[0]).json["found"][0]["label"] == "horse"


def test_runs_take_turns_and_can_be_stopped(runs):
    slow, quick = runs.add("slow", "noun"), runs.add("jumping", "verb")
    wait_for(runs, slow, "running")
    assert runs.add("Slow", "noun") == slow and runs.all()[quick].state == "queued"
    runs.stop(slow)
    wait_for(runs, quick, "done")
    assert runs.all()[slow].state == "stopped" and "'--pos', 'verb'" in runs.log(quick)[0]


def test_a_port_in_use_is_named(run, serve, tmp_path):
    status, _, log = run("serve", "--runs", tmp_path, "--port", serve().server_port)
    assert status == 1 and "choose another with --port" in log


@pytest.fixture
def page(chromium):
    page, faults = chromium.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    expect.set_options(timeout=120_000)
    yield page
    assert faults == []


@contextmanager
def serving(folder, *options):
    """The address of a `levan serve`, which is killed without notice at the end."""
    command = [sys.executable, "-c", "from levan.app.cli import main; main()", "serve", "--runs", folder, "--port", "0"]
    with subprocess.Popen([*command, "--", *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.kill()


def test_the_page_learns_across_a_restart_and_detects(page, web, photo, background, tmp_path):
    (tmp_path / "phrases").write_text("round horse")
    options = ["--phrases", tmp_path / "phrases", "--background", background, "--images-per-phrase", "40"]
    options += ["--no-parts", "--jobs", "1"]
    restarted = threading.Event()
    web.routes["/w/api.php"] = lambda request: restarted.wait(120) and web.commons(request)
    with serving(tmp_path / "runs", *options) as url:
        page.goto(url)
        page.get_by_label("Concept").fill("Horse")
        page.get_by_role("button", name="Learn").click()
        expect(page.locator("#log")).to_contain_text("Estimate")
        expect(page.locator("#state")).to_have_text("running")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    restarted.set()
    with serving(tmp_path / "runs", *options) as url:
        page.goto(url)
        expect(page.locator("#state")).to_have_text("done")
        expect(page.locator("#variations")).to_contain_text("round horse")
        expect(page.frame_locator("#report").locator("body")).to_contain_text("round horse")
        with page.expect_download() as download:
            page.get_by_text("Download the model").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
        assert list(levan.load(tmp_path / "horse.levan").labels) == ["horse"]

        page.locator("#detector").select_option("learned/horse")
        encoded = base64.b64encode(photo("round horse", 1000, (320, 240), 0.45)[0]).decode()
        dropped = page.evaluate_handle(
            """(encoded) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "photo.jpg"));
                return transfer;
            }""",
            encoded,
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        expect(page.locator("#found li").first).to_contain_text("round horse")
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 320)
        page.screenshot(path=tmp_path / "page.png", full_page=True)
        page.locator("#photo").set_input_files(tmp_path / "phrases")
        expect(page.get_by_role("alert")).to_contain_text("not an image")


def test_names_stay_text_and_a_failure_shows_its_cause(page, tmp_path):
    save_model(tmp_path / "runs" / "horse" / "horse.levan", phrase=MARKUP)
    with serving(tmp_path / "runs") as url:
        page.goto(url)
        expect(page.locator("#variations")).to_contain_text(MARKUP)
        page.get_by_label("Concept").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator("#state")).to_have_text("failed")
        expect(page.locator("#concept")).to_have_text(MARKUP)
        expect(page.locator("#status")).to_contain_text("cannot reach")
        assert page.locator("img").count() == 1
