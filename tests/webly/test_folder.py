import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import levan
from levan.webly.run.folder import run_files
from levan.webly.similar import similar_phrases
from levan.webly.sources import FolderSource

FORMATS = Path(__file__).with_name("formats")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def frozen_run(version, tmp_path):
    """A copy of a run on drawn red carts and kites, without its photos."""
    return shutil.copytree(FORMATS / f"run-{version}", tmp_path / "run", copy_function=shutil.copyfile)


@pytest.mark.parametrize("name", ["boxes.json", "report.html", "cart.levan", "graph.json", "run.json"])
def test_a_users_file_is_never_replaced(world, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(levan.InputError, match="overwrite"):
        world.learn(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_edited_boxes_are_replaced_only_when_asked(world, finished, run_copy):
    (run_copy / "boxes.json").write_text("{}")
    assert run_copy / "boxes.json" not in run_files(run_copy)
    with pytest.raises(levan.InputError, match="has been changed"):
        world.learn(run_copy)
    world.learn(run_copy, overwrite=True)
    assert set(run_files(run_copy)) == set(run_copy.iterdir())


def test_a_folder_belongs_to_one_concept(world, finished, run_copy):
    with pytest.raises(levan.InputError, match="holds the run of 'cart'"):
        levan.learn("plane", images=world.root / "images", background=world.root / "background", out=run_copy)
    assert contents(run_copy) == contents(finished)


def test_a_failed_rerun_leaves_the_good_run_whole(world, finished, run_copy):
    with pytest.raises(levan.LevanError, match=r"nothing was learned.*stages.report\.html"):
        world.learn(run_copy, images=world.root / "images/last_cart")
    assert contents(run_copy) == contents(finished)


def test_a_source_cannot_be_replayed(world, run_copy):
    world.learn(run_copy, images=FolderSource(world.root / "images", "cart"))
    with pytest.raises(levan.InputError, match="repeat its"):
        levan.relearn(run_copy)


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_of_each_format_opens_whole(world, tmp_path, draw, version):
    folder = frozen_run(version, tmp_path)
    run = levan.read_run(folder)
    assert (run.concept, run.detector) == ("cart", folder / "cart.levan")
    assert [each.name for each in run.phrases] == ["kite", "red cart"]
    assert {each.phrase for each in run.components} == {"kite", "red cart"}
    assert {each.photo.path.parent.parent for each in run.examples} == {tmp_path / "images"}
    assert similar_phrases(folder, "kite")[0][0] == "red cart"
    assert levan.load(run.detector).detect(draw(np.random.default_rng(0), "kite")[0]).phrases[0] == "kite"


def test_corrections_of_version_1_open_whole(tmp_path):
    folder = frozen_run(2, tmp_path)
    listed = ["drop photo: 00.jpg", "set boxes: 01.jpg 30,30,130,100", "false alarm: 02.jpg 10,10,90,70"]
    assert list(map(str, levan.Corrections(folder))) == listed
    run = levan.read_run(folder)
    assert run.verdict.n_background == 1 and sum(each.is_checked for each in run.examples) == 1


def test_a_run_of_version_1_takes_corrections_and_is_learned_again(world, finished, tmp_path):
    folder = frozen_run(1, tmp_path)
    with pytest.raises(levan.InputError, match="holds the run of 'cart'"):
        levan.learn("plane", images=world.root / "images", background=world.root / "background", out=folder)
    levan.Corrections(folder).drop_phrase("kite")
    shutil.copytree(finished / "stages", folder / "stages", dirs_exist_ok=True)
    world.learn(folder)
    assert {each.name: each.fate for each in levan.read_run(folder).phrases}["kite"] == "excluded"


def test_boxes_that_were_edited_in_a_run_of_version_1_are_kept(world, tmp_path):
    folder = frozen_run(1, tmp_path)
    os.utime(folder / "report.html", (0, 0))
    with pytest.raises(levan.InputError, match=r"boxes\.json exists"):
        world.learn(folder)
