"""The runs of the web page: a folder each, learned one at a time, with all their state on disk."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from levan.errors import InputError, LevanError
from levan.files.writing import safe_name, write_text
from levan.web.ngrams import TAGS
from levan.web.phrases import checked

logger = logging.getLogger(__name__)

FORMAT = 1
LOG_BYTES = 20_000
WORKER = (sys.executable, "-P", "-m", "levan.app.site.worker")


@dataclass(frozen=True)
class Request:
    """What was asked for. `state` is queued, running, stopped, failed or done."""

    concept: str
    pos: str
    state: str
    asked: float
    format: int = FORMAT


class Runs:
    """The runs under `folder`. Inside `with`, the unfinished ones are learned, with these options of `levan learn`."""

    def __init__(self, folder: Path, options: Sequence[str] = ()) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._options = folder.resolve(), options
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
            self._changed.notify()
        self._thread.join()

    def all(self) -> dict[str, Request]:
        """The runs by folder name, oldest first, with those that `levan learn` put here."""
        found = {path.name: request for path in self.folder.iterdir() if (request := self._read(path.name))}
        return dict(sorted(found.items(), key=lambda item: item[1].asked))

    def model(self, name: str) -> Path | None:
        """The run's detector file, once it has one."""
        return min((self.folder / name).glob("*.levan"), default=None)

    def log(self, name: str) -> list[str]:
        """The last lines that learning wrote."""
        try:
            with (self.folder / name / "log.txt").open("rb") as file:
                start = file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_BYTES))
                return file.read().decode(errors="replace").splitlines()[bool(start) :]
        except FileNotFoundError:
            return []

    def add(self, concept: str, pos: str) -> str:
        """Queues a concept, or resumes it, and gives its run's name."""
        concept = checked(concept, "the concept")
        if pos not in TAGS:
            raise InputError(f"the part of speech must be one of {', '.join(TAGS)}")
        name = safe_name(concept) + ("" if pos == "noun" else f".{pos}")
        with self._changed:
            if self.model(name) and not (self.folder / name / "request.json").exists():
                raise InputError(f"{name} was learned on the command line; move its folder away to learn it anew")
            if not (known := self._read(name)) or known.state not in ("queued", "running"):
                self._write(name, Request(concept, pos, "queued", time.time()))
                self._changed.notify()
        return name

    def stop(self, name: str) -> None:
        """Stops a run, which keeps what it has finished."""
        with self._changed:
            if (request := self._read(name)) and request.state in ("queued", "running"):
                self._write(name, replace(request, state="stopped"))
                self._interrupt(name)

    def _interrupt(self, name: str | None) -> None:
        if self._active and name in (None, self._active[0]) and (pipe := self._active[1].stdin):
            pipe.close()

    def _read(self, name: str) -> Request | None:
        try:
            return Request(**json.loads((self.folder / name / "request.json").read_bytes()))
        except (OSError, TypeError, ValueError):
            model = self.model(name)
            return Request(model.stem.replace("_", " "), "", "done", model.lstat().st_mtime) if model else None

    def _write(self, name: str, request: Request) -> None:
        write_text(self.folder / name / "request.json", json.dumps(asdict(request)))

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
            waiting = [item for item in self.all().items() if item[1].state in ("queued", "running")]
            if self._is_closed:
                return
            if not waiting:
                self._changed.wait()
                return
            name, request = waiting[0]
            self._write(name, running := replace(request, state="running"))
            folder = self.folder / name
            pos = [] if request.pos == "noun" else ["--pos", request.pos]
            command = [*WORKER, "learn", *self._options, *pos, "--out", str(folder), "--", request.concept]
            with (folder / "log.txt").open("wb") as log:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                    start_new_session=True,  # Ctrl-C reaches the server alone, which then knows that it was no failure
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
                )
            self._active = name, process
        status = process.wait()
        with self._changed:
            self._interrupt(name)
            self._active = None
            if self._read(name) == running and not (self._is_closed and status):
                self._write(name, replace(request, state="failed" if status else "done"))
