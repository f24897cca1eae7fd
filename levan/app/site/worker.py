"""Runs a levan command until its standard input closes, so that learning never outlives the server that began it."""

import os
import signal
import threading

from levan.app.cli import main


def _stop_with_server() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_with_server, daemon=True).start()
    main()
