"""The `levan` process, and `python -m levan`. Most of a short command's time goes on starting and ending."""

import atexit
import gc
import os
import sys


def run() -> None:
    """Runs the command line without collecting the many objects that imports create and that never become garbage."""
    gc.disable()  # until the command starts
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["detect"]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would start, spin and get no work
    from levan.app.cli import main

    main()


if __name__ == "__main__":
    run()
