"""Progress of long loops: silent in library use, shown inside `show_progress`.

Loops only count. One thread draws, and only loops that have lasted a while, so a quick command never loads Rich.
No count ever goes backwards: a loop that is shown again, as in each round of training, gets a number after its name.
"""

import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Item = TypeVar("Item")
logger = logging.getLogger(__name__)

TICK_SECONDS = 0.2
BAR_DELAY_SECONDS = 0.5
LOG_SECONDS = 10.0


@dataclass(eq=False)
class _Loop:
    description: str
    total: int | None
    done: int = 0
    since: float = field(default_factory=time.monotonic)
    title: str = ""


_loops: list[_Loop] = []


def track(iterable: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields the items of `iterable`, counting each once the caller is done with it."""
    loop = _Loop(description, len(iterable) if total is None and isinstance(iterable, Sized) else total)
    _loops.append(loop)
    try:
        for item in iterable:
            yield item
            loop.done += 1
    finally:
        _loops.remove(loop)


@contextmanager
def show_progress() -> Iterator[None]:
    """Shows every tracked loop on standard error: as bars on a terminal, and otherwise as occasional log lines."""
    finished = threading.Event()
    painter = threading.Thread(target=_draw_bars if sys.stderr.isatty() else _log_lines, args=[finished], daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def _loops_to_show(seconds: float, times_shown: Counter[str]) -> list[_Loop]:
    """Those that have lasted this long, each with its title."""
    loops = [loop for loop in _loops.copy() if time.monotonic() - loop.since >= seconds]
    for loop in loops:
        if not loop.title:
            times_shown[loop.description] += 1
            count = times_shown[loop.description]
            loop.title = loop.description if count == 1 else f"{loop.description} ({count})"
    return loops


def _log_lines(finished: threading.Event) -> None:
    times_shown = Counter[str]()
    while not finished.wait(TICK_SECONDS):
        for loop in _loops_to_show(LOG_SECONDS, times_shown):
            logger.info("%s: %d%s", loop.title, loop.done, f" of {loop.total}" if loop.total else "")
            loop.since = time.monotonic()


def _draw_bars(finished: threading.Event) -> None:
    times_shown = Counter[str]()
    while not finished.wait(TICK_SECONDS):
        if not _loops_to_show(BAR_DELAY_SECONDS, times_shown):
            continue
        with _new_bars() as bars:
            tasks: dict[_Loop, TaskID] = {}
            while loops := _loops_to_show(BAR_DELAY_SECONDS, times_shown):
                for loop in tasks.keys() - loops:
                    bars.remove_task(tasks.pop(loop))
                for loop in loops:
                    if loop not in tasks:
                        tasks[loop] = bars.add_task(loop.title, total=loop.total, completed=loop.done)
                    bars.update(tasks[loop], completed=loop.done)
                bars.refresh()
                if finished.wait(TICK_SECONDS):
                    break


def _new_bars() -> "Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results that go to a pipe must stay in it
    )
