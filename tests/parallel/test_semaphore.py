import time

from levan.parallel.semaphore import WeightedSemaphore
from levan.parallel.threads import thread_map


def test_sizes_stay_within_the_total_and_a_larger_task_runs_alone():
    allowance, running = WeightedSemaphore(10), []

    def task(size):
        with allowance.hold(size):
            running.append(size)
            time.sleep(0.005)
            together = running.copy()
            running.remove(size)
        return together

    seen = list(thread_map(task, [4, 4, 25, 6, 3, 4, 25, 1] * 3, 6))
    assert all(sum(together) <= 10 or together == [25] for together in seen)
    assert len(seen) == 24
