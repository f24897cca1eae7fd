"""The settings of learning that users need not touch. The switches are there to measure what each step contributes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Discovery:
    """Stage 4: how many roots a superngram starts with at most, and how they are lined up and pruned."""

    roots: int = 6
    rounds: int = 7
    tighten: bool = True
    min_precision: float = 0.3


@dataclass(frozen=True)
class Pooling:
    """Stage 5: how many roots a family keeps at most, and for how many rounds they share its images."""

    roots: int = 6
    min_prominence: float = 1.5
    merge_at: float = 0.55
    rounds: int = 3
    tighten: bool = True


@dataclass(frozen=True)
class Training:
    """Stage 6: the latent SVM."""

    parts: int = 8
    root_area: int = 4400
    cost: float = 0.008
    positive_weight: float = 2
    trusted: float = 0.8
    cut_above: float = 8.5
    own_negatives: float = 0.2
    overlap: float = 0.6
    root_rounds: int = 2
    part_rounds: int = 2
    levelling: float = 0.7


@dataclass(frozen=True)
class Recipe:
    """All of them. A model records its recipe."""

    discovery: Discovery = field(default_factory=Discovery)
    pooling: Pooling = field(default_factory=Pooling)
    training: Training = field(default_factory=Training)
