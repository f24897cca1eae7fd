"""The runs of the web page: a folder each, learned one at a time, with all their state on disk."""

import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from levan.app.site.options import FEATURES, LearnOptions
from levan.errors import InputError, LevanError
from levan.files.writing import safe_name, write_text
from levan.web.ngrams import TAGS
from levan.web.phrases import checked
from levan.webly.run.folder import read_arguments, run_files
from levan.webly.similar import FILE_NAME as GRAPH

logger = logging.getLogger(__name__)

FORMAT = 2
REQUEST, LOG = "request.json", "log.txt"
LOG_BYTES = 20_000
WORKER = (sys.executable, "-P", "-m", "levan.app.site.worker")
_NAMED_BY_LEVAN = re.compile(r"[0-9a-f]{32}\.\w+|\.[0-9a-f]{16}\.partial")  # in a run's stages and downloads


@dataclass(frozen=True)
class Request:
    """What was asked for. `state` is queued, running, stopped, failed or done.

    `pos` is empty for a run that was begun on the command line. With `relearn` the run's own options are used again.
    """

    concept: str
    pos: str
    state: str
    asked: float
    features: str = FEATURES[0]
    images: str = ""
    background: str = ""
    relearn: bool = False
    format: int = FORMAT

    @property
    def is_busy(self) -> bool:
        return self.state in ("queued", "running")


class Runs:
    """The runs under `folder`. Inside `with`, the unfinished ones are learned."""

    def __init__(self, folder: Path, options: LearnOptions | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.options = folder.resolve(), options or LearnOptions()
        self._changed = threading.Condition()
        self._active: tuple[str, subprocess.Popen[bytes]] | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> "Runs":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Stops learning, to be resumed by the next server."""
        with self._changed:
            self._is_closed = True
            self._interrupt(None)
            self._changed.notify_all()
        self._thread.join()

    def all(self) -> dict[str, Request]:
        """The runs by folder name, oldest first, with those that `levan learn` put here."""
        found = {path.name: request for path in self.folder.iterdir() if (request := self._read(path.name))}
        return dict(sorted(found.items(), key=lambda item: item[1].asked))

    def model(self, name: str) -> Path | None:
        """The run's detector file, once it has one."""
        return max((self.folder / name).glob("*.levan"), key=lambda path: path.lstat().st_mtime, default=None)

    def log(self, name: str) -> list[str]:
        """The last lines that learning wrote."""
        try:
            with (self.folder / name / LOG).open("rb") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_BYTES))
                return file.read().decode(errors="replace").splitlines()[bool(start) :]
        except FileNotFoundError:
            return []

    def add(
        self, concept: str, pos: str = "noun", features: str = FEATURES[0], images: str = "", background: str = ""
    ) -> str:
        """Queues a concept, unless it is learned or under way already, and gives its run's name."""
        concept = checked(concept, "the concept")
        for what, value, choices in ("part of speech", pos, TAGS), ("features", features, FEATURES):
            if value not in choices:
                raise InputError(f"the {what} must be one of {', '.join(choices)}")
        folders = [os.path.abspath(os.path.expanduser(text)) if text else "" for text in (images, background)]  # noqa: PTH100, PTH111
        self.options.for_run(concept, pos, features, *folders)
        name = ".".join([safe_name(concept), *(each for each in (pos, features) if each not in ("noun", FEATURES[0]))])
        with self._changed:
            known = self._read(name)
            if known and (known.is_busy or self.model(name)):
                if not known.pos or [known.images, known.background] != folders:
                    raise InputError(f"there is a run {name} from other photos; delete it to learn it anew")
            else:
                self._queue(name, Request(concept, pos, "queued", time.time(), features, folders[0], folders[1]))
        return name

    def learn_again(self, name: str) -> None:
        """Resumes a run that has not finished, or learns one again with its corrections."""
        with self._changed:
            if (request := self._read(name)) and not request.is_busy:
                folder = self.folder / name
                has_arguments = (folder / GRAPH).exists() and read_arguments(folder)[0] is not None
                if not (has_arguments or request.pos):
                    raise InputError(f"{name} has no record of its options: repeat its levan learn command instead")
                self._queue(name, replace(request, relearn=has_arguments))

    def stop(self, name: str) -> None:
        """Stops a run, which keeps what it has finished."""
        with self._changed:
            if (request := self._read(name)) and request.is_busy:
                self._write(name, replace(request, state="stopped"))
                self._interrupt(name)

    def delete(self, name: str) -> list[str]:
        """Deletes what levan wrote in a run's folder. Gives the names of the files and folders that are left."""
        folder = self.folder / name
        with self._changed:
            self.stop(name)
            if not self._changed.wait_for(lambda: not self._active or self._active[0] != name, 60):
                raise LevanError(f"{name} is still stopping; try again")
            is_from_page = (folder / REQUEST).exists()
            if not (is_from_page or (folder / GRAPH).exists()):
                raise InputError(f"{folder} holds a model but no run, so it is left alone")
            for path in [*run_files(folder), *([folder / LOG, folder / REQUEST] if is_from_page else [])]:
                _remove(path)
            left = sorted(path.name for path in folder.iterdir())
            with suppress(OSError):
                folder.rmdir()
        return left

    def _queue(self, name: str, request: Request) -> None:
        log = self.folder / name / LOG
        if log.exists() and not (self.folder / name / REQUEST).exists():
            raise InputError(f"{log} is not levan's own: move it away first")
        self._write(name, replace(request, state="queued"))
        self._changed.notify_all()

    def _interrupt(self, name: str | None) -> None:
        if self._active and name in (None, self._active[0]) and (pipe := self._active[1].stdin):
            pipe.close()

    def _read(self, name: str) -> Request | None:
        try:
            return Request(**json.loads((self.folder / name / REQUEST).read_bytes()))
        except (OSError, TypeError, ValueError):
            model = self.model(name)
            return Request(model.stem.replace("_", " "), "", "done", model.lstat().st_mtime) if model else None

    def _write(self, name: str, request: Request) -> None:
        write_text(self.folder / name / REQUEST, json.dumps(asdict(request) | {"format": FORMAT}))

    def _work(self) -> None:
        while not self._is_closed:
            try:
                self._learn_next()
            except (LevanError, OSError) as error:  # a full disk, say
                logger.error("%s", error)
                with self._changed:
                    self._changed.wait(10)

    def _learn_next(self) -> None:
        with self._changed:
            waiting = [(name, request) for name, request in self.all().items() if request.is_busy]
            if self._is_closed:
                return
            if not waiting:
                self._changed.wait()
                return
            name, request = min(waiting, key=lambda item: not item[1].relearn)  # someone is waiting for that
            try:
                process = self._start(self.folder / name, request)
            except InputError as error:  # the server's options have changed since the run was queued
                write_text(self.folder / name / LOG, f"error: {error}\n")
                self._write(name, replace(request, state="failed"))
                return
            self._active = name, process
            self._write(name, running := replace(request, state="running", format=FORMAT))
        status = process.wait()
        with self._changed:
            self._interrupt(name)
            self._active = None
            self._changed.notify_all()
            if self._read(name) == running and not (self._is_closed and status):
                self._write(name, replace(request, state="failed" if status else "done"))

    def _start(self, folder: Path, request: Request) -> subprocess.Popen[bytes]:
        if request.relearn:
            arguments = ["relearn", str(folder)]
        else:
            options = self.options.for_run(
                request.concept, request.pos, request.features, request.images, request.background
            )
            arguments = ["learn", *options, "--out", str(folder), "--", request.concept]
        with (folder / LOG).open("wb") as log:
            return subprocess.Popen(
                [*WORKER, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                start_new_session=True,  # Ctrl-C reaches the server alone, which then knows that it was no failure
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
            )


def _remove(path: Path) -> None:
    """Removes a file, or from a folder the files that levan named. A link to a folder is not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for folder, _, names in os.walk(path, topdown=False):
        for name in filter(_NAMED_BY_LEVAN.fullmatch, names):
            Path(folder, name).unlink()
        with suppress(OSError):
            Path(folder).rmdir()
