import shutil
import stat
import sys
from pathlib import Path

import pytest

import levan
from levan.errors import InputError
from levan.files.outputs import RECORD_NAME, check_outputs, is_own_output, open_output, write_output
from levan.runs.folder import check_run_outputs


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_an_unchanged_output_of_the_same_kind_is_replaced():
    write_output("out/a.csv", "detections", "first")
    write_output("out/a.csv", "detections", "second")
    with pytest.raises(InputError, match="not levan's own report"):
        write_output("out/a.csv", "report", "page")
    Path("out/a.csv").write_text("first")
    with pytest.raises(InputError, match=r"a\.csv exists and has been changed"):
        write_output("out/a.csv", "detections", "third")
    assert Path("out/a.csv").read_text() == "first"
    write_output("out/a.csv", "detections", "third", overwrite=True)
    shutil.copytree("out", "copy")
    assert is_own_output("copy/a.csv", "detections") and Path("copy/a.csv").read_text() == "third"


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(InputError, match="exists"), open_output("a", "video"):
        Path("a").write_text("mine")
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_an_empty_file_is_replaced_unless_it_is_a_label():
    Path("a").touch()
    check_outputs({"a": "detector"})
    with pytest.raises(InputError):
        check_outputs({"a": "labels"})


def test_the_record_stays_small_and_survives_damage():
    Path(RECORD_NAME).write_bytes(b'\xff\n7\n["cut\n')
    for count in range(250):
        write_output("a", "labels", str(count))
    assert len(Path(RECORD_NAME).read_bytes().splitlines()) < 110 and is_own_output("a", "labels")


@pytest.mark.skipif(sys.platform == "win32", reason="has no modes")
def test_a_replaced_file_keeps_its_mode():
    write_output("a", "report", "old")
    Path("a").chmod(0o600)
    write_output("a", "report", "new")
    assert stat.S_IMODE(Path("a").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["data/a.csv", "link", "hard", "data/../data/a.csv"])
def test_an_input_is_never_replaced_under_any_name(name):
    write_output("data/a.csv", "detections", "text")
    Path("link").symlink_to("data/a.csv")
    Path("hard").hardlink_to("data/a.csv")
    with pytest.raises(InputError, match="among the inputs"):
        check_outputs({name: "detections"}, inputs=["data/a.csv"], overwrite=True)


def test_the_photos_and_annotations_of_an_input_folder_are_inputs():
    write_output("data/curve.png", "plot", "ours")
    Path("data/photo.png").write_text("theirs")
    check_outputs({"data/curve.png": "plot", "data/new.png": "plot"}, inputs=["data"])
    with pytest.raises(InputError, match="among the inputs"):
        check_outputs({"data/photo.png": "plot"}, inputs=["data"], overwrite=True)


def test_two_outputs_cannot_share_a_file():
    with pytest.raises(InputError, match="two outputs"):
        check_outputs([("a.png", "drawing"), ("./a.png", "detections")])


def test_a_full_disk_is_reported_with_the_path(capped):
    code = """
import signal; from levan.files.outputs import write_output
signal.signal(signal.SIGXFSZ, signal.SIG_IGN); setrlimit(RLIMIT_FSIZE, [100, 100])
try: write_output("big.csv", "detections", "x" * 1000)
except ValueError as error: print(error)"""
    assert "cannot write big.csv" in capped(code) and not list(Path().iterdir())


def test_save_replaces_a_detector_and_nothing_else_unasked():
    levan.load("car").save("a.levan")
    levan.load("bus").save("a.levan")
    Path("notes").write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        levan.load("car").save("notes")
    levan.load("car").save("notes", overwrite=True)
    assert levan.load(["a.levan", "notes"]).labels == ("bus", "car") and not Path(RECORD_NAME).exists()


@pytest.mark.parametrize("name", ["car.levan", "report.html"])
def test_a_run_replaces_only_what_a_run_wrote(name):
    outputs = {"car.levan": "detector", "report.html": "report"}
    levan.load("car").save(name)
    with pytest.raises(InputError, match="--overwrite"):
        check_run_outputs(Path(), outputs)
    Path("stages/roots").mkdir(parents=True)  # as a run folder of version 1 has
    Path(f"stages/roots/{'0' * 32}.safetensors").touch()
    check_run_outputs(Path(), outputs)
