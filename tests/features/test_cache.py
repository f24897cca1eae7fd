import numpy as np
import pytest
from numpy.testing import assert_array_equal

import levan
from levan.features.cache import cached_arrays, cached_maps
from levan.features.hog import HOG


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVAN_CACHE", str(tmp_path))
    return tmp_path


def picture(value):
    return np.full((8, 8, 3), value, np.uint8)


def stored(value, key="key", result=0):
    return cached_arrays(key, picture(value), lambda: np.full(10_000, result, np.uint8))[0]


def test_features_are_computed_once_for_each_key_and_content():
    assert [stored(1, result=1), stored(1, result=2), stored(2, result=3), stored(1, "other", result=4)] == [1, 1, 3, 4]


def test_cached_maps_are_the_maps():
    pixels = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    for _ in range(2):
        for level, expected in zip(cached_maps(HOG, pixels), HOG.maps(pixels), strict=True):
            assert_array_equal(level.values, expected.values)
            assert level.cell == expected.cell


def test_the_cache_stays_within_its_limit(folder, monkeypatch):
    monkeypatch.setenv("LEVAN_CACHE_GB", "0.0001")
    for value in range(30):
        stored(value, result=1)
    assert 50_000 < sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) < 101_000
    assert (stored(29, result=2), stored(0, result=2)) == (1, 2)


def test_a_limit_of_zero_keeps_nothing(folder, monkeypatch):
    monkeypatch.setenv("LEVAN_CACHE_GB", "0")
    assert (stored(1, result=1), stored(1, result=2), list(folder.iterdir())) == (1, 2, [])
    monkeypatch.setenv("LEVAN_CACHE_GB", "lots")
    with pytest.raises(levan.InputError, match="LEVAN_CACHE_GB"):
        stored(1)


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:5000] + bytes(100) + data[5100:]])
def test_a_damaged_entry_is_computed_again(folder, damage):
    stored(1, result=1)
    (entry,) = folder.rglob("output.pkl")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [stored(1, result=2), stored(1, result=3)] == [2, 2]


def test_a_cache_that_cannot_be_made_is_done_without(folder, caplog):
    (folder / "features").touch()
    assert [stored(1, result=1), stored(1, result=2)] == [1, 2]
    assert caplog.text.count("features will not be cached") == 1
