"""Runs a levan command until its standard input closes, so that learning never outlives the server that began it."""

import os
import signal
import sys
import threading

from levan.app.cli import main


def _stop_with_server() -> None:
    os.read(0, 1)
    if sys.platform == "win32":  # where os.kill would end the process at once
        signal.raise_signal(signal.SIGINT)
    else:  # sent to the process, it also wakes the main thread from a wait
        os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_with_server, daemon=True).start()
    main()
