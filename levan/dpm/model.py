"""A mixture of star models, as plain read-only arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import inf, log
from typing import Any

import numpy as np

from levan import _core
from levan.arrays import Floats, Ints
from levan.dpm.appearance import Appearance
from levan.errors import InputError
from levan.features.hog import CELL_SIZE, CHANNELS, HOG
from levan.features.interface import Features

PART_SIZE = _core.PART_SIZE
MAX_ROOT_SIZE = 60
MAX_PARTS = _core.MAX_PARTS
MAX_CHANNELS = 1024
MAX_COMPONENTS = 4096
MAX_WEIGHTS = 1 << 28
MAX_INTERVAL = 40
MAX_BIASES = 8
CONTEXT_BOX_INPUTS, MAX_CONTEXT_LABELS = 8, 100
MAX_PHOTO_SIDE = 1_000_000
MAX_MAGNITUDE = 1e12  # keeps every sum and product within float32
MAX_NAME_LENGTH = 1000
FILTER_SHAPES: dict[str, tuple[int | range, ...]] = {
    "root": (*(range(1, MAX_ROOT_SIZE + 1),) * 2, range(1, MAX_CHANNELS + 1)),
    "parts": (range(MAX_PARTS + 1), *(range(1, PART_SIZE + 1),) * 2, CHANNELS),
}
# The calibration that is typical of a latent SVM: log odds per unit of score, and the score of even odds.
USUAL_SLOPE, USUAL_MIDPOINT = 6.0, -0.5


def mirror_edges(shifts: Floats) -> Floats:
    """(4, n) shifts of x1, y1, x2 and y2 in a mirror: the left and right edges trade places and change sign."""
    return np.asarray(shifts[[2, 1, 0, 3]] * np.array([[-1], [1], [-1], [1]]))


def check_shape(name: str, shape: tuple[int, ...], limits: tuple[int | range, ...]) -> None:
    allowed = [size if isinstance(size, range) else range(size, size + 1) for size in limits]
    if len(shape) != len(allowed) or any(n not in sizes for n, sizes in zip(shape, allowed, strict=True)):
        wanted = ", ".join(f"{sizes[0]}..{sizes[-1]}" if len(sizes) > 1 else str(sizes[0]) for sizes in allowed)
        raise InputError(f"{name} must have shape ({wanted}), got {shape!s:.80}")


def check_totals(n_components: int, n_weights: int = 0) -> None:
    """Refuses a detector that is past the limits. Mirror images count, and the weights are those of all filters."""
    if not 1 <= n_components <= MAX_COMPONENTS:
        raise InputError(f"a detector must have 1 to {MAX_COMPONENTS} components, got {n_components}")
    if n_weights > MAX_WEIGHTS:
        raise InputError(f"a detector's filters may have {MAX_WEIGHTS:,} weights in all, got {n_weights:,}")


@dataclass(frozen=True, eq=False, repr=False)
class Component:
    """One star: a root filter, and any deformable parts at twice its resolution.

    Attributes
    ----------
    root : (rows, columns, channels)
    bias : (n,)
        Added to the score in each octave that roots use, from the finest. The last also serves all coarser ones.
    parts : (n_parts, rows, columns, 32)
        At most 6 x 6 cells each. Only HOG models have parts.
    anchors : (n_parts, 2)
        The resting x and y of each part, in part cells from the root's top left corner.
    deformations : (n_parts, 4)
        The cost of dx^2, dx, dy^2 and dy, where d is the anchor minus the placement.
    box_regression : (4, 2 * n_parts + 3) or None
        Maps the centres of root and parts, relative to the window, and a constant 1 to the shifts of x1, y1, x2 and
        y2 as fractions of the window.
    phrase : str
        The variation that the component stands for; empty if it has none but the model's label.
    is_mirror : bool
        Whether this is the mirror image of the component before it, whose weights it shares.
    box_filters : (4, root.size + 1) or None
        Map the features under the root and a constant 1 to the shifts of x1, y1, x2 and y2 as fractions of the window.
    """

    root: Floats
    bias: Floats = field(default_factory=lambda: np.zeros(2))
    parts: Floats = field(default_factory=lambda: np.zeros((0, PART_SIZE, PART_SIZE, CHANNELS)))
    anchors: Ints = field(default_factory=lambda: np.zeros((0, 2), int))
    deformations: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    box_regression: Floats | None = None
    phrase: str = ""
    is_mirror: bool = False
    box_filters: Floats | None = None

    def __post_init__(self) -> None:
        for name, shape in FILTER_SHAPES.items():
            self._freeze(name, shape)
        n_parts = len(self.parts)
        self._freeze("bias", (range(1, MAX_BIASES + 1),))
        self._freeze("anchors", (n_parts, 2), np.int32)
        self._freeze("deformations", (n_parts, 4))
        if self.box_regression is not None:
            self._freeze("box_regression", (4, 2 * n_parts + 3))
        if self.box_filters is not None:
            self._freeze("box_filters", (4, self.root.size + 1))
        if (np.abs(self.anchors.astype(int)) > 2 * MAX_ROOT_SIZE).any():
            raise InputError(f"anchors must lie within {2 * MAX_ROOT_SIZE} cells of the root")
        _check_name("a phrase", self.phrase)

    def _freeze(self, name: str, shape: tuple[int | range, ...], dtype: type = np.float32) -> None:
        array: Any = np.array(getattr(self, name), dtype=dtype, order="C")
        check_shape(name, array.shape, shape)
        if not _is_moderate(array):
            raise InputError(f"{name} holds a value that is not finite, or is beyond {MAX_MAGNITUDE:g}")
        array.flags.writeable = False
        object.__setattr__(self, name, array)

    def __repr__(self) -> str:
        (rows, columns, _), name = self.root.shape, f" of {self.phrase}" * bool(self.phrase)
        return f"<Component{name}: {rows}x{columns} cells, {len(self.parts)} parts{', mirrored' * self.is_mirror}>"

    @property
    def n_weights(self) -> int:
        return self.root.size + self.parts.size

    def mirrored(self, features: Features = HOG) -> "Component":
        """The component that finds the mirror image of what this one finds."""
        anchors = self.anchors.copy()
        anchors[:, 0] = 2 * self.root.shape[1] - self.parts.shape[2] - anchors[:, 0]
        regression = self.box_regression
        if regression is not None:
            regression = mirror_edges(regression)
            regression[:, :-1:2] *= -1  # the inputs that are horizontal offsets
        box_filters = self.box_filters
        if box_filters is not None:
            box_filters = mirror_edges(box_filters)
            box_filters[:, :-1] = features.mirror(box_filters[:, :-1].reshape(4, *self.root.shape)).reshape(4, -1)
        return replace(
            self,
            root=features.mirror(self.root),
            parts=HOG.mirror(self.parts),
            anchors=anchors,
            deformations=self.deformations * np.array([1, -1, 1, 1]),
            box_regression=regression,
            box_filters=box_filters,
            is_mirror=not self.is_mirror,
        )

    def rescaled(self, scale: float, shift: float) -> "Component":
        """The component whose scores are `scale * score + shift`, with the same placements."""
        return replace(
            self,
            root=self.root * scale,
            parts=self.parts * scale,
            deformations=self.deformations * scale,
            bias=self.bias * scale + shift,
        )


@dataclass(frozen=True)
class Context:
    """What context rescoring adds to a score: weights on the box's inputs, on each label's best score, and on 1."""

    labels: tuple[str, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        labels, weights = tuple(self.labels), np.array(self.weights, np.float32)
        if len(labels) > MAX_CONTEXT_LABELS or len(set(labels)) < len(labels):
            raise InputError(f"a context must have at most {MAX_CONTEXT_LABELS} labels, all different")
        for label in labels:
            _check_name("a label of the context", label)
        check_shape("the context's weights", weights.shape, (CONTEXT_BOX_INPUTS + len(labels) + 1,))
        if not _is_moderate(weights):
            raise InputError(f"the context holds a value that is not finite, or is beyond {MAX_MAGNITUDE:g}")
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "weights", tuple(weights.tolist()))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The components that compete for one label.

    Attributes
    ----------
    threshold : float
        The score above which detections are reported by default.
    calibration : (slope, intercept) or None
        A detection is right with probability `max_confidence / (1 + exp(-slope * score - intercept))`.
    max_confidence : float
        The share of even the best detections that are right.
    cell_size, interval : int
        Pixels to a root cell, and pyramid levels to an octave.
    extra_octave : bool
        Whether roots also run at twice the image's resolution.
    padding : (rows, columns) or None
        How many cells a window may hang over the image's edge. None means the size of the largest root.
    voting : bool
        Whether the windows around a detection vote on its box and add to its score.
    nesting : bool
        Whether a voting model's box may lie within a better one. Only intersection over union then suppresses it.
    provenance : mapping
        What the model was trained on, and with which settings, as JSON values.
    features : Features
        What the filters apply to.
    photo_side : int or None
        The longer side of the photos that it was trained for. A larger photo is searched at this size, so the smallest
        window is a fixed share of it. With None, every photo is searched at its own size.
    training_photos : (n,) uint32
        The sorted `photo_ids` of the photos that it was trained on.
    context : Context or None
        Learned when several labels are trained together.
    part_of : str
        The label of the whole, if this model finds a part of it, as "horse head" does of "horse".
    appearance : Appearance or None
        What `learn` found of the inside of the boxes, for masks and variations.
    """

    label: str
    components: tuple[Component, ...]
    threshold: float = USUAL_MIDPOINT
    calibration: tuple[float, float] | None = None
    cell_size: int = CELL_SIZE
    interval: int = 10
    extra_octave: bool = False
    padding: tuple[int, int] | None = None
    voting: bool = False
    provenance: Mapping[str, Any] = field(default_factory=dict)
    features: Features = HOG
    photo_side: int | None = None
    training_photos: Ints = field(default_factory=lambda: np.zeros(0, np.uint32))
    part_of: str = ""
    max_confidence: float = 1.0
    context: Context | None = None
    appearance: Appearance | None = None
    nesting: bool = False

    def __post_init__(self) -> None:
        check_totals(len(self.components), sum(component.n_weights for component in self.components))
        if len({component.parts.shape[1:] for component in self.components if len(component.parts)}) > 1:
            raise InputError("all parts of a model must have one size")
        for component in self.components:
            check_fits(component, self.features)
        is_one_filter = [each.root.shape[:2] for each in self.components] == [(_core.WINDOW_BINS,) * 2]
        if self.features.name != HOG.name and not is_one_filter:
            raise InputError(f"a deep model has one component of {_core.WINDOW_BINS} x {_core.WINDOW_BINS} bins")
        if self.appearance is not None:
            self._check_appearance(self.appearance)
        _check_name("the label", self.label)
        _check_name("the label of the whole", self.part_of)
        if self.photo_side is not None and not _all_among([self.photo_side], range(1, MAX_PHOTO_SIDE + 1)):
            raise InputError(f"the photo side must be 1 to {MAX_PHOTO_SIDE:,} pixels, got {self.photo_side}")
        ids = np.sort(np.asarray(self.training_photos).astype(np.uint32), axis=None)
        ids = ids[ids > 0]  # 0 stands for a photo that cannot be read
        ids.flags.writeable = False
        object.__setattr__(self, "training_photos", ids)
        if not isinstance(self.provenance, Mapping):
            raise InputError(f"the provenance must be a mapping, got {self.provenance!r}")
        if self.extra_octave not in (False, True) or self.voting not in (False, True):
            raise InputError(f"extra_octave and voting are true or false, got {self.extra_octave!r}, {self.voting!r}")
        if self.nesting not in (False, self.voting):
            raise InputError(f"nesting is true or false, and true only with voting, got {self.nesting!r}")
        if not _all_among([self.cell_size], range(4, 33, 4 if self.extra_octave else 2)):
            raise InputError(f"the cell size must be 4 to 32 and halve evenly for each octave, got {self.cell_size}")
        if not _all_among([self.interval], range(1, MAX_INTERVAL + 1)):
            raise InputError(f"the interval must be 1 to {MAX_INTERVAL}, got {self.interval}")
        if len(self.overhang) != 2 or not _all_among(self.overhang, range(MAX_ROOT_SIZE + 1)):
            raise InputError(f"the padding must be two counts of 0 to {MAX_ROOT_SIZE} cells, got {self.padding}")
        numbers = [self.threshold, *(self.calibration or (1, 0))]
        if np.shape(numbers) != (3,) or not _is_moderate(np.array(numbers)) or numbers[1] <= 0:
            raise InputError("the threshold must be finite, and the calibration a positive slope and an intercept")
        if not 0 < self.max_confidence <= 1:
            raise InputError(f"the greatest confidence must be above 0 and at most 1, got {self.max_confidence}")

    def __repr__(self) -> str:
        return f"<Model of {self.label} with {len(self.components)} components on {self.features.name} features>"

    def _check_appearance(self, appearance: Appearance) -> None:
        if len(appearance.shapes) not in (0, self.mirror_pairs[-1] + 1):
            raise InputError(f"a model needs a shape for each mirror pair or none, got {len(appearance.shapes)}")
        if len(appearance.token_weights) and self.features.name == HOG.name:
            raise InputError("a model on HOG features cannot have weights for tokens")
        for name in appearance.variations:
            _check_name("a variation", name)

    def score_at(self, confidence: float) -> float:
        """The score that has this confidence: -inf for 0, and inf for `max_confidence` or more."""
        if self.calibration is None:
            raise InputError(f"the model of {self.label} is not calibrated and has no confidences: use a threshold")
        if not 0 < confidence < self.max_confidence:
            return inf if confidence else -inf
        slope, intercept = self.calibration
        return (log(confidence / (self.max_confidence - confidence)) - intercept) / slope

    @property
    def mirror_pairs(self) -> Ints:
        """A number for each component, from 0, that it shares with its mirror image."""
        return np.asarray(np.cumsum([not component.is_mirror for component in self.components]) - 1)

    @property
    def finest_cell(self) -> float:
        """The pixels to a root cell on the finest level."""
        return self.cell_size / (2 if self.extra_octave else 1)

    @property
    def overhang(self) -> tuple[int, int]:
        """The padding in force, as rows and columns."""
        shapes = [component.root.shape for component in self.components]
        return self.padding or (max(shape[0] for shape in shapes), max(shape[1] for shape in shapes))


def check_fits(component: Component, features: Features) -> None:
    """Refuses a component that cannot be applied to these features."""
    check_shape("root", component.root.shape, (*FILTER_SHAPES["root"][:2], features.channels))
    if len(component.parts) and features.name != HOG.name:
        raise InputError(f"a model on {features.name} features cannot have parts")


def _is_moderate(array: Any) -> bool:
    return bool(array.min(initial=0) >= -MAX_MAGNITUDE and array.max(initial=0) <= MAX_MAGNITUDE)


def _check_name(what: str, text: Any) -> None:
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH:
        raise InputError(f"{what} must be text of at most {MAX_NAME_LENGTH} characters, got {text!r:.40}")


def _all_among(values: Iterable[Any], allowed: range) -> bool:
    return all(isinstance(value, int | np.integer) and value in allowed for value in values)
