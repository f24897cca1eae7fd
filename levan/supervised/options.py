"""What the recipe of a kind of features is given, and what it gives back."""

from dataclasses import dataclass, field
from numbers import Real

from levan.checks import whole_number
from levan.dpm.model import Model
from levan.dpm.training.calibration import Outcomes
from levan.dpm.training.trainer import LatentSettings
from levan.errors import InputError
from levan.features.kinds import features_named
from levan.parallel.resources import usable_memory
from levan.parallel.threads import thread_count
from levan.supervised.training_set import TrainingSet

LEAST_MEMORY_GB = 1.0
# The libraries, the whitening, and examples on their way to the cache.
OVERHEAD_BYTES = 5e8
MEMORY_SHARE = 0.8  # the most that training takes of what the process may use


@dataclass(frozen=True)
class Options:
    """The user's choices; `levan.train` explains them."""

    features: str = "hog"
    components: int | None = None
    mirror: bool = True
    memory_gb: float = 3.0
    random_state: int = 0
    n_jobs: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        features_named(self.features)
        if not (isinstance(self.memory_gb, Real) and self.memory_gb >= LEAST_MEMORY_GB):
            raise InputError(
                f"training needs at least {LEAST_MEMORY_GB:g} GB of memory, got a limit of {self.memory_gb}"
            )
        whole_number("random_state", self.random_state, 0, 2**32 - 1)
        thread_count(self.n_jobs)

    @property
    def spare_bytes(self) -> float:
        """The memory for examples and scans."""
        limit = min(self.memory_gb * 1e9, MEMORY_SHARE * usable_memory())
        return max(limit, LEAST_MEMORY_GB * 1e9) - OVERHEAD_BYTES


@dataclass(frozen=True, eq=False)
class Trained:
    """A model that is not yet calibrated, the data and settings that it used, and how it fared on held-out photos."""

    model: Model
    data: TrainingSet
    settings: LatentSettings
    held_out: Outcomes
