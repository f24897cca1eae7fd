"""A damaged model file is refused in one line, or else it gives a detector that works."""

import numpy as np
import pytest
from hypothesis import given

import levan
from levan.dpm.model import Context

from .damage import NUMBERS, attempt, damage_archive, damage_bytes, damage_tree, generators, pick
from .grammars import as_mat, make_grammar

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "valid.mat").write_bytes(as_mat(make_grammar()))
    (model,) = levan.load(folder / "valid.mat").models
    pair = model.components[0], model.components[0].mirrored()
    voting = type(model)(
        "other",
        pair,
        calibration=(4.0, 1.0),
        interval=2,
        voting=True,
        photo_side=40,
        training_photos=[5, 7],
        context=Context(("other",), [0.1] * 10),
    )
    levan.Detector([model, voting]).save(folder / "valid.levan")
    return folder


def check(rng, path, picture):
    if detector := attempt(levan.load, path):
        found = detector.detect(picture, threshold=pick(rng, [None, -2]), n_jobs=1)
        assert np.isfinite(found.scores).all() and np.isfinite(found.boxes).all()
        detector.save(path.with_name("again.levan"))


@given(generators)
def test_levan_files(folder, picture, rng):
    damage_archive(rng, folder / "valid.levan", folder / "damaged.levan")
    check(rng, folder / "damaged.levan", picture)


@given(generators)
def test_the_bytes_of_mat_files(folder, picture, rng):
    data = as_mat(make_grammar(root=(1, 1), part=(1, 1)), do_compression=rng.random() < 0.1)
    start = data.find(b"model") - 48 if b"model" in data else 120
    (folder / "damaged.mat").write_bytes(data[:start] + damage_bytes(rng, data[start:], step=4))
    check(rng, folder / "damaged.mat", picture)


@given(generators)
def test_the_grammar_in_mat_files(folder, picture, rng):
    arrays = [np.full(length, float(pick(rng, NUMBERS))) for length in (0, 2, 3, 4, 7)]
    values = [*map(float, NUMBERS), *arrays, 3, 4, 5, "", "a\nb", "D", 1j, [], [1, "x"], {"w": 1}]
    (folder / "damaged.mat").write_bytes(as_mat(damage_tree(rng, make_grammar(), values)))
    check(rng, folder / "damaged.mat", picture)
