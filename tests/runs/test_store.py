from dataclasses import dataclass, field

import numpy as np
import pytest

from levan.parallel.workers import Failure, run_tasks
from levan.runs.store import Store, StoreError, digest, storable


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
