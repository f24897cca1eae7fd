"""How fast a host may be asked."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from levan.web.errors import Refused

MAX_WAIT_SECONDS = 120.0


class Gate:
    """Limits on requests at once, requests a minute and bytes a second, shared by all threads that use a host."""

    def __init__(self, at_once: int, per_minute: float = float("inf"), bytes_per_second: float = float("inf")) -> None:
        self.interval = 60 / per_minute
        self.strikes = 0  # "busy" answers in a row
        self._bytes_per_second = bytes_per_second
        self._places = threading.Semaphore(at_once)
        self._lock = threading.Lock()
        self._opens = self._paid_until = 0.0
        self._reason = ""

    @contextmanager
    def turn(self, host: str) -> Iterator[None]:
        """Waits until a request may start. A wait too long to sit out is a refusal."""
        with self._places:
            while True:
                with self._lock:
                    now = time.monotonic()
                    if (wait := self._opens - now) <= 0:
                        self._opens, self._reason = now + self.interval, ""
                        break
                if wait > MAX_WAIT_SECONDS:
                    cause = self._reason or f"{host} asks for a pause"
                    raise Refused(f"{cause}; try again in {wait / 60:.0f} minutes")
                time.sleep(min(wait, 1))
            yield

    def close_for(self, seconds: float, reason: str) -> None:
        """Holds back every request, not only the one that was told to wait."""
        with self._lock:
            self._opens, self._reason = max(self._opens, time.monotonic() + seconds), reason

    def pay(self, size: int) -> None:
        """Sleeps for as long as `size` more bytes take at the allowed rate."""
        with self._lock:
            now = time.monotonic()
            self._paid_until = max(self._paid_until, now - 0.1) + size / self._bytes_per_second
            wait = self._paid_until - now
        time.sleep(max(0, wait))
