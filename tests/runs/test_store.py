import hashlib
from dataclasses import dataclass, field, make_dataclass

import numpy as np
import pytest

from levan.errors import StoreError
from levan.parallel.workers import Failure, run_tasks
from levan.runs.store import Store, digest, storable


@storable
@dataclass
class Stored:
    array: np.ndarray
    notes: list
    aside: str = field(default="", compare=False)


def test_a_result_is_computed_once_and_comes_back_whole(tmp_path):
    value = Stored(np.arange(6, dtype=np.int16).reshape(2, 3).T, [np.float32(0.5), "é\n", {"a": None}])
    Store(tmp_path).cached("stage", "key", lambda: value)
    again = Store(tmp_path).cached("stage", "key", lambda: pytest.fail("computed twice"))
    assert again.array.dtype == np.int16
    assert (again.array == value.array).all()
    assert again.notes == value.notes


@pytest.mark.parametrize("place", [0.001, 0.5, 0.999])
def test_a_damaged_result_is_redone(tmp_path, place):
    Store(tmp_path).save("stage", "key", np.ones(20_000))
    content = bytearray((path := tmp_path / "stage/key.safetensors").read_bytes())
    content[int(place * len(content))] ^= 1
    path.write_bytes(content)
    assert Store(tmp_path).cached("stage", "key", lambda: "anew") == "anew"


def test_a_new_version_redoes_its_stage_and_the_later_ones(tmp_path):
    for stage in "abc":
        Store(tmp_path).save(stage, "key", "old")
    store = Store(tmp_path, {"a": 1, "b": 2, "c": 1})
    assert [store.cached(stage, "key", lambda: "new") for stage in "abc"] == ["old", "new", "new"]


def test_classes_of_one_name_stay_apart(tmp_path):
    twin = storable(make_dataclass("Stored", ["array"]))
    Store(tmp_path).save("stage", "key", [twin(1), Stored(np.zeros(0), [])])
    assert list(map(type, Store(tmp_path).load("stage", "key"))) == [twin, Stored]


def test_the_keys_that_name_downloads_never_change():
    assert digest("url", 500) == hashlib.sha256(b'[1, ["url", 500]]').hexdigest()[:32]


def test_keys_follow_content():
    zeros = np.zeros(4, np.int32)
    assert digest(Stored(zeros, [1], "x")) == digest(Stored(zeros.copy(), [1], "y"))
    assert len({digest(each) for each in (zeros, zeros + 1, zeros.reshape(2, 2), zeros.view(np.float32), [0] * 4)}) == 5


def test_a_failed_task_is_a_result_but_a_failed_save_stops_all(tmp_path):
    outcomes = list(run_tasks(divmod, [(7, 2), (1, 0), (9, 3)], n_jobs=1))
    assert outcomes[::2] == [(3, 1), (3, 0)]
    assert isinstance(outcomes[1], Failure)
    assert outcomes[1].reason.startswith("ZeroDivisionError")
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="cannot save"):
        list(run_tasks(Store(tmp_path / "file").cached, [("stage", "key", list)], n_jobs=1))
