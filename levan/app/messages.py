"""The log of a command, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SKIPPED = "skipped: "  # how every warning of a file that was left out begins


class _Stderr(logging.Handler):
    """Looks up standard error anew for each line, since progress bars replace it while they show."""

    def __init__(self) -> None:
        super().__init__()
        self.skipped: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        line = f"{record.levelname.lower()}: {message}\n" if record.levelno >= logging.WARNING else f"{message}\n"
        if message.startswith(SKIPPED):
            self.skipped[line] = None
        else:
            if record.levelno >= logging.ERROR:  # which ends the command, and is its last line
                self.list_skipped()
            sys.stderr.write(line)

    def list_skipped(self) -> None:
        sys.stderr.writelines(self.skipped)
        self.skipped.clear()


@contextmanager
def show_messages() -> Iterator[None]:
    """Shows levan's log. Skipped files are listed once, at the end, where a long run does not scroll them away."""
    logger, handler = logging.getLogger("levan"), _Stderr()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.list_skipped()
