"""How fast a server may be asked. Requests are spaced evenly (GCRA), so no window of time ever holds too many."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pyrate_limiter import Duration, InMemoryBucket, Limiter, Rate, SingleBucketFactory, StateBucket

from levan.web.errors import OverQuota, RateLimited

MAX_WAIT_SECONDS = 120.0
MAX_BUSY_IN_A_ROW = 9
REST_SECONDS = 600.0
SAFE_SHARE = 0.95  # of a published rate, since requests bunch up on their way
_BURST_KILOBYTES = 200  # more than any one chunk


def _limiter(bucket: StateBucket | InMemoryBucket) -> Limiter:
    return Limiter(SingleBucketFactory(bucket, schedule_leak=False), buffer_ms=0)  # leaking would take a thread


class Connections:
    """The requests at once and the bandwidth that several throttles may share."""

    def __init__(self, at_once: int, megabits_per_second: float = 1e4) -> None:
        self.slots = threading.Semaphore(at_once)
        rate = Rate(round(megabits_per_second * 1000 / 8), Duration.SECOND, burst=_BURST_KILOBYTES)
        self._kilobytes = _limiter(StateBucket([rate]))

    def wait_for_bytes(self, size: int) -> None:
        """Sleeps for as long as `size` more bytes take at the allowed bandwidth."""
        self._kilobytes.try_acquire(weight=-(-size // 1000))


class Throttle:
    """One limit of a server, shared by all threads: a rate, perhaps a daily quota, and the pauses that it asks for."""

    def __init__(self, connections: Connections, per_minute: float, per_day: float = float("inf")) -> None:
        self.connections = connections
        self._pace = _limiter(StateBucket([Rate(max(1, int(per_minute * 60)), Duration.HOUR, burst=1)]))
        self._quota = _limiter(InMemoryBucket([Rate(int(per_day), Duration.DAY)])) if per_day < float("inf") else None
        self._is_quota_spent = False
        self._lock = threading.Lock()
        self._paused_until, self._reason, self._busy_in_a_row = 0.0, "", 0

    @contextmanager
    def turn(self, host: str) -> Iterator[None]:
        """Waits until a request may start. A wait too long to sit out is a refusal."""
        with self.connections.slots:
            self._sit_out_pause()
            if self._is_quota_spent or (self._quota and not self._quota.try_acquire(blocking=False)):
                raise OverQuota(f"today's quota at {host} is used up")
            self._pace.try_acquire()
            self._sit_out_pause()  # one that began meanwhile
            yield

    def pause(self, seconds: float, reason: str) -> None:
        """Holds back every request, not only the one that was told to wait.

        A server that stays busy whatever it is asked gets a long rest, or a thousand images would each wait in turn.
        """
        with self._lock:
            self._busy_in_a_row += 1
            if self._busy_in_a_row >= MAX_BUSY_IN_A_ROW:
                seconds = max(seconds, REST_SECONDS)
            self._paused_until, self._reason = max(self._paused_until, time.monotonic() + seconds), reason

    def note_answer(self, remaining_today: float) -> None:
        """Counts an answer that is not "busy". The server's own count of the quota covers earlier runs too."""
        self._busy_in_a_row = 0
        self._is_quota_spent |= remaining_today <= 1  # the other connection may be taking the last

    def _sit_out_pause(self) -> None:
        while (wait := self._paused_until - time.monotonic()) > 0:
            if wait > MAX_WAIT_SECONDS:
                raise RateLimited(f"{self._reason}; try again in {wait / 60:.0f} minutes")
            time.sleep(min(wait, 1))
