"""The server of `levan serve`, without a browser."""

import json
import shutil
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from made_runs import MARKUP, make_run, save_model

import levan
from levan.app.site import runs as runs_module
from levan.app.site import server
from levan.app.site.options import LearnOptions
from levan.app.site.runs import Runs

TOKEN = "a-token"


def wait_for(runs, name, state):
    deadline = time.monotonic() + 60
    while runs.all()[name].state != state:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Runs whose learning is a program that logs its arguments, and waits to be stopped if the concept is "slow"."""
    script = "import sys; print(sys.argv[1:], file=sys.stderr); sys.argv[-1] == 'slow' and sys.exit(sys.stdin.read())"
    monkeypatch.setattr(runs_module, "WORKER", (sys.executable, "-S", "-c", script))
    with Runs(tmp_path / "runs") as runs:
        yield runs


@pytest.fixture
def stranger(runs):
    return server.create_app(runs, TOKEN).test_client()


@pytest.fixture
def site(runs):
    client = server.create_app(runs, TOKEN).test_client()
    assert client.get(f"/?token={TOKEN}").status_code == 200
    return client


@pytest.fixture
def horse(runs, tmp_path):
    return make_run(runs.folder / "horse", tmp_path / "photos")


def test_every_address_needs_the_token(stranger, horse):
    for rule in stranger.application.url_map.iter_rules():
        path = rule.rule.replace("<name>", "horse").replace("<int:row>", "0").replace("<path:filename>", "page.js")
        for method in rule.methods:
            for query in "", "?token=", "?token=é", f"?token={TOKEN}x":
                assert stranger.open(path + query, method=method).status_code == 403
    assert "with its token" in stranger.get("/").text
    assert stranger.get("/runs", headers={"Authorization": f"token {TOKEN}"}).json["runs"][0]["name"] == "horse"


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
    assert site.post(f"/runs?token={TOKEN}", data={"concept": "horse"}, headers=headers).status_code == 403
    assert site.get("/runs", headers=headers).status_code == 403
    assert runs.all() == {}


@pytest.mark.parametrize("concept", [MARKUP, "/etc/horse", "..\\horse", "--images=/", "cheval é"])
def test_a_name_stays_in_the_runs_folder_and_out_of_the_options(site, runs, tmp_path, concept):
    name = site.post("/runs", data={"concept": concept}, headers={"Origin": "http://localhost"}).json["name"]
    wait_for(runs, name, "done")
    assert {path.parent for path in tmp_path.rglob("*.*") if path.is_file()} == {runs.folder / name}
    assert site.get(f"/runs/{quote(name)}").json["log"][0].endswith(f"'--', {concept!r}]")


@pytest.mark.parametrize(
    ("subfolders", "given", "concept", "learned"),
    [
        (["photos/bay_horse", "photos/horse", "photos/grey horses"], "photos", "horse", "photos"),
        (["Dogs/beagle", "Dogs/pug"], "Dogs", "dog", "Dogs"),
        (["all/horse/bay", "all/car/red"], "all", "car", "all/car"),
        (["photos/bay_horse", "photos/grey_horse"], "photos", "giraffe", None),
        (["photos/bay_horse", "photos/grey_horse"], "photos", "bay", None),
        (["photos"], "photos", "horse", None),
    ],
)
def test_the_servers_photos_are_learned_only_under_a_word_that_names_them(
    site, runs, tmp_path, subfolders, given, concept, learned
):
    for name in subfolders:
        (tmp_path / name).mkdir(parents=True)
    runs.options = LearnOptions(["--jobs", "1", "--images", str(tmp_path / given)])
    answer = site.post("/runs", data={"concept": concept}).json
    if learned is None:
        assert "nothing says" in answer["error"] and runs.all() == {}
        answer = site.post("/runs", data={"concept": concept, "images": tmp_path / (learned := given)}).json
    wait_for(runs, answer["name"], "done")
    assert f"'--images={tmp_path / learned}'" in runs.log(answer["name"])[0]


def test_other_options_of_one_concept_reach_no_other(tmp_path):
    (tmp_path / "list.txt").write_text("bay horse\ngrey horse")
    options = LearnOptions([f"--phrases={tmp_path / 'list.txt'}"])
    assert f"--phrases={tmp_path / 'list.txt'}" in options.for_run("horse", "noun", "hog", "")
    assert f"--background={tmp_path}" in options.for_run("horse", "noun", "deep", "", str(tmp_path))
    with pytest.raises(levan.InputError, match="not about 'cat'"):
        options.for_run("cat", "noun", "hog", "")
    with pytest.raises(levan.InputError, match="--boxes belongs to one concept"):
        LearnOptions(["--boxes", "boxed"])


def test_bad_requests_get_their_reason(site, runs, horse, tmp_path):
    save_model(tmp_path / "outside.levan")
    forms = [{"concept": ".."}, {"concept": "x" * 101}, {"concept": "horse"}]
    for form in forms + [{"concept": "cat", name: "--help"} for name in ("pos", "features", "images", "background")]:
        assert site.post("/runs", data=form).status_code == 400
    for path in "/runs/../model", "/runs/%2E%2E/model", "/runs/horse/report":
        assert site.get(path).status_code == 404
    for path in "photos/run.json", "groups/9", "groups/misses/cover":
        assert "no such" in site.get(f"/runs/horse/{path}").json["error"]
    assert site.post("/detect", query_string={"detector": tmp_path / "outside.levan"}).status_code == 404
    for body, message in (b"text", "not an image"), (bytes(server.MAX_UPLOAD_BYTES + 1), "at most 20,000,000"):
        assert message in site.post("/detect?detector=learned/horse", data=body).json["error"]


def test_bad_corrections_change_nothing(site, runs, horse):
    photo = site.get("/runs/horse/groups/0").json["items"][0]["photo"]
    orders = [[], {"kind": "undo", "index": 0}, {"kind": "drop phrase"}, {"kind": "drop component", "key": "0"}]
    orders += [{"kind": "drop photo", "photo": each} for each in (str(horse.examples[0].photo.path), [], None)]
    orders += [{"kind": "set boxes", "photo": photo, "boxes": each} for each in ("a", None, [1], [[0, 0, 0, 1]], {})]
    assert {site.post("/runs/horse/corrections", json=order).status_code for order in orders} == {400}
    assert not (runs.folder / "horse" / "corrections.json").exists()


def test_bundled_detectors_are_offered(site, photo):
    assert {"bundled/horse", "bundled deep/horse"} < set(site.get("/runs").json["detectors"])
    assert site.post("/detect?detector=bundled/horse", data=photo("any", 0)[0]).json["is_calibrated"]


def test_runs_take_turns_and_can_be_stopped(runs):
    slow, quick = runs.add("slow"), runs.add("jumping", "verb", "deep")
    wait_for(runs, slow, "running")
    assert runs.add("Slow") == slow and runs.all()[quick].state == "queued"
    runs.stop(slow)
    wait_for(runs, quick, "done")
    assert runs.all()[slow].state == "stopped" and "'--features', 'deep', '--pos', 'verb'" in runs.log(quick)[0]
    runs.learn_again(slow)
    wait_for(runs, slow, "running")
    assert runs.delete(slow) == [] and not (runs.folder / slow).exists()


def test_relearning_uses_the_runs_own_options(site, runs, horse):
    runs.options = LearnOptions(["--search", "openverse"])
    site.post("/runs/horse/learn")
    wait_for(runs, "horse", "done")
    assert runs.log("horse") == [str(["relearn", str(runs.folder / "horse")])]


def test_a_request_of_the_released_version_is_resumed(runs):
    (runs.folder / "cat").mkdir()
    request = {"concept": "cat", "pos": "noun", "state": "stopped", "asked": 1.0, "format": 1}
    (runs.folder / "cat" / "request.json").write_text(json.dumps(request))
    runs.learn_again("cat")
    wait_for(runs, "cat", "done")


def test_a_run_of_the_released_version_opens_and_can_be_deleted(site, runs):
    frozen = Path(__file__).parents[1] / "webly" / "formats" / "run-1"
    shutil.copytree(frozen, runs.folder / "cart", copy_function=shutil.copyfile)
    results = site.get("/runs/cart/results").json
    assert results["verdict"] is None and "red cart" in [each["phrase"] for each in results["variations"]]
    assert len(site.get("/runs/cart/groups/0").json["items"]) == results["variations"][0]["count"]
    assert all(site.get(f"/runs/cart/{part}").status_code == 200 for part in ("report", "model", "groups/0/cover"))
    assert "repeat its levan learn command" in site.post("/runs/cart/learn").json["error"]
    assert site.delete("/runs/cart").json["left"] == []


def test_deleting_takes_only_levans_own_files(site, runs, horse, tmp_path):
    folder = runs.folder / "horse"
    ours = [f"stages/roots/{'a' * 32}.safetensors", f"downloads/images/ab/{'b' * 32}.jpg"]
    theirs = ["notes.txt", "log.txt", "report.html", "downloads/my photo.jpg", "tuned.levan"]
    for name in ours + theirs:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    assert "downloads" in site.delete("/runs/horse").json["left"]
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == set(theirs)
    assert all(example.photo.path.exists() for example in horse.examples)
    assert "no run" in site.delete("/runs/horse").json["error"]


def test_a_port_in_use_is_named(run, serve, tmp_path):
    status, _, log = run("serve", "--runs", tmp_path, "--port", serve().server_port)
    assert status == 1 and "choose another with --port" in log
