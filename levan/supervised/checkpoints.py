"""The finished labels of a run of training, kept in the cache until the run ends, so that it can be resumed."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from shutil import rmtree

import levan
from levan.arrays import Ints
from levan.datasets.samples import Sample
from levan.dpm.files.storage import read_models, write_models
from levan.dpm.model import Model
from levan.dpm.training.calibration import Outcomes
from levan.errors import InputError, LevanError
from levan.files.cache import cache_folder
from levan.files.hashing import file_digest
from levan.runs.store import Store, digest
from levan.supervised.options import Options

logger = logging.getLogger(__name__)


class Checkpoints:
    """A folder that is named by all that the run depends on."""

    def __init__(self, samples: Sequence[Sample], photo_ids: Ints, labels: Sequence[str], options: Options) -> None:
        annotations = [[value for name, value in vars(sample).items() if name != "image"] for sample in samples]
        self._folder = cache_folder() / "training" / digest(levan.__version__, photo_ids, annotations, labels, options)
        self._store = Store(self._folder)

    def load(self, label: str) -> tuple[Model, Outcomes] | None:
        """The label's model and its held-out detections, unless they are missing or damaged."""
        path = self._folder / f"{digest(label)}.levan"
        with suppress(OSError, InputError):
            # They are stored under the checksum of the model's file.
            if (held_out := self._store.load("held-out", file_digest(path))) is not None:
                return read_models(path)[0], held_out
        return None

    def save(self, model: Model, held_out: Outcomes) -> None:
        """A cache that cannot be written costs only the ability to resume."""
        path = self._folder / f"{digest(model.label)}.levan"
        try:
            write_models([model], path, overwrite=True)
            self._store.save("held-out", file_digest(path), held_out)
        except (OSError, LevanError) as error:
            logger.warning("an interrupted run would have to train %r again: %s", model.label, error)

    def remove(self) -> None:
        rmtree(self._folder, ignore_errors=True)
