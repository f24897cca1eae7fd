"""The settings of learning that users need not touch. The switches are there to measure what each step contributes."""

from dataclasses import dataclass, field

from levan.dpm.training.trainer import LatentSettings


@dataclass(frozen=True)
class Discovery:
    """Stage 4: how many roots a superngram starts with at most, and how they are lined up and pruned."""

    roots: int = 6
    rounds: int = 7
    tighten: bool = True
    min_precision: float = 0.3


@dataclass(frozen=True)
class Pooling:
    """Stage 5: how many roots a phrase cluster keeps at most, and for how many rounds they share its images."""

    roots: int = 6
    min_prominence: float = 1.5
    merge_at: float = 0.55
    rounds: int = 3
    tighten: bool = True


@dataclass(frozen=True, kw_only=True)
class Training(LatentSettings):
    """Stage 6: the latent SVM.

    Attributes
    ----------
    trusted : the share of each component's instances, best first, that are positives
    overlap : of a positive with its instance, at least
    bias_calibration : how far a component that fires in the background is lowered, from 0 to 1
    size_prior : how much less a window scores than one of twice its size
    salient_components, salient_penalty : the most components that learn salient boxes, and how much less they score
    stretch : each positive is also learned with its aspect changed by a factor whose logarithm has this deviation
    border : added around positives, as a share of the longer side, so that a named part does not learn the frame
    close_ups : how many random pieces of each background photo are mined as well
    """

    root_area: int = 4400
    cost: float = 0.008
    positive_weight: float = 1
    trusted: float = 0.8
    overlap: float = 0.6
    root_rounds: int = 2
    part_rounds: int = 3
    photos_per_round: int = 150
    mining_interval: int = 4
    bias_calibration: float = 0.7
    size_prior: float = 0.12
    salient_components: int = 3
    salient_penalty: float = 0.1
    stretch: float = 0.2
    border: float = 0
    close_ups: int = 4


@dataclass(frozen=True)
class Cosegmentation:
    """Stages 4 to 6 on deep features.

    Attributes
    ----------
    photos : how many are used, shared among the phrases
    without_people : whether those who ride, hold or sit on the concept are left out of it
    split : whether touching instances are split
    pixel_mosaics, token_mosaics : how many scenes are made by pasting instances
    collages : how many are made of shrunken photos
    scene_prior : whether a window scores more in a photo that as a whole suggests the concept
    """

    photos: int = 360
    without_people: bool = True
    split: bool = True
    pixel_mosaics: int = 40
    token_mosaics: int = 120
    collages: int = 80
    scene_prior: bool = True


@dataclass(frozen=True)
class Recipe:
    """All of them. A model records its recipe."""

    discovery: Discovery = field(default_factory=Discovery)
    pooling: Pooling = field(default_factory=Pooling)
    training: Training = field(default_factory=Training)
    cosegmentation: Cosegmentation = field(default_factory=Cosegmentation)
