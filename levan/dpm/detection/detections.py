"""What a detector found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from levan.arrays import Floats, Ints
from levan.errors import InputError
from levan.images.loading import ImageLike, load_image

_COLUMNS = ("boxes", "scores", "labels", "phrases", "parts", "components", "confidences")


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in one image, best first. Index it with a mask, a slice or indices to keep some.

    Attributes
    ----------
    boxes : (n, 4) float32
        x1, y1, x2, y2 in pixels of the upright image; the right and bottom edges are exclusive.
    scores : (n,) float32
        In SVM margin units: background lies near -1.
    labels, phrases : (n,) str
        The concept, and the variation of it that was seen, which is the label if the model knows none.
    parts : (n, most parts, 4) float32
        The parts' boxes, not clipped; NaN where a component has fewer parts.
    components : (n,) int
        Indices into `Detector.components`.
    confidences : (n,) float32
        The chance of being right, from 0 to 1; NaN where the model is not calibrated.
    source
        The image as it was given.
    image_size : (width, height)
    error : str or None
        Why the image was skipped, in a batch.
    """

    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    scores: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    phrases: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    parts: Floats = field(default_factory=lambda: np.zeros((0, 0, 4), np.float32))
    components: Ints = field(default_factory=lambda: np.zeros(0, int))
    confidences: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    source: ImageLike = field(kw_only=True)
    image_size: tuple[int, int] = (0, 0)
    error: str | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: int | slice | Sequence[int] | NDArray[Any]) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __repr__(self) -> str:
        shown = [*self._captions()[:5], *["..."] * (len(self) > 5)]
        return f"<Detections: {self.error or ', '.join(shown) or 'none'}>"

    def plot(self, parts: bool = False) -> Image.Image:
        """The image with each box and its caption drawn on it, and if asked for, the parts."""
        from levan.images.drawing import draw_boxes

        if self.error:
            raise InputError(self.error)
        return draw_boxes(load_image(self.source), self.boxes, self._captions(), self.parts if parts else None)

    def to_supervision(self, labels: Sequence[str] | None = None) -> Any:
        """The same as `supervision.Detections`, whose confidence is the score if the model is not calibrated.

        Class ids index `labels`; pass `Detector.labels` to keep them the same from image to image.
        """
        import supervision

        names = sorted(set(self.labels.tolist())) if labels is None else list(labels)
        return supervision.Detections(
            xyxy=self.boxes,
            confidence=np.where(np.isnan(self.confidences), self.scores, self.confidences),
            class_id=np.array([names.index(label) for label in self.labels], int),
            data={"class_name": self.labels, "phrase": self.phrases, "score": self.scores},
        )

    def _captions(self) -> list[str]:
        return [
            f"{phrase} {score:+.2f}" if np.isnan(confidence) else f"{phrase} {confidence:.0%}"
            for phrase, score, confidence in zip(self.phrases, self.scores, self.confidences, strict=True)
        ]
