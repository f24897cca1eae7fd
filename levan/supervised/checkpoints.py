"""The finished labels of a run of training, kept in the cache until the run ends, so that it can be resumed."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from shutil import rmtree

import levan
from levan.arrays import Ints
from levan.datasets.samples import Sample
from levan.dpm.files.storage import read_models, write_models
from levan.dpm.model import Model
from levan.errors import InputError, LevanError
from levan.files.cache import cache_folder
from levan.files.hashing import file_digest
from levan.runs.store import digest
from levan.supervised.options import Options

logger = logging.getLogger(__name__)


class Checkpoints:
    """A folder for each label, named by all that its model depends on. The model's file is named by its checksum."""

    def __init__(self, samples: Sequence[Sample], photo_ids: Ints, options: Options) -> None:
        annotations = [[value for name, value in vars(sample).items() if name != "image"] for sample in samples]
        self._run = digest(levan.__version__, photo_ids, annotations, options)

    def load(self, label: str) -> Model | None:
        """The label's model, unless it is missing or damaged."""
        for path in self._folder(label).glob("*.levan"):
            with suppress(OSError, InputError):
                if path.stem == file_digest(path):
                    return read_models(path)[0]
        return None

    def save(self, label: str, model: Model) -> None:
        """A cache that cannot be written costs only the ability to resume."""
        path = self._folder(label) / "new"
        try:
            write_models([model], path, overwrite=True)
            path.replace(path.with_name(f"{file_digest(path)}.levan"))
        except (OSError, LevanError) as error:
            logger.warning("an interrupted run would have to train %r again: %s", label, error)

    def remove(self, labels: Iterable[str]) -> None:
        for label in labels:
            rmtree(self._folder(label), ignore_errors=True)

    def _folder(self, label: str) -> Path:
        return cache_folder() / "training" / digest(self._run, label)
