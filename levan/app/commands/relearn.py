"""`levan relearn`."""

from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import Jobs, Overwrite, Scheduler
from levan.parallel.cluster import use_scheduler

Run = Annotated[Path, typer.Argument(help="The folder of a run of `levan learn`.")]


def command(run: Run, jobs: Jobs = None, scheduler: Scheduler = None, overwrite: Overwrite = False) -> None:
    """Learn a run again, with its own options and its corrections."""
    from levan.learning import relearn
    from levan.webly.run.folder import REPORT, read_run

    with use_scheduler(scheduler):
        relearn(run, n_jobs=jobs, overwrite=overwrite)
    print(read_run(run).detector)
    print(run / REPORT)
