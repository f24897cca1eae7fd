"""What a detector found in one image."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from levan.arrays import Bools, Floats, Ints
from levan.errors import InputError
from levan.images.loading import ImageLike, load_picture

NOTEBOOK_SIDE = 800
_COLUMNS = ("boxes", "scores", "labels", "phrases", "parts", "components", "confidences", "named_parts")


class NamedPart(NamedTuple):
    """A part of a detected object, such as its "horse head"."""

    phrase: str
    box: tuple[float, ...]
    score: float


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
    classes : tuple of str
        All labels of the detector.
    named_parts : (n,) tuples of NamedPart
        Those within each object, best first, if the detector has learned any.
    masks : (n, height, width) bool or None
        Each object's pixels, if they were asked for.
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
    classes: tuple[str, ...] = field(default=(), kw_only=True)
    named_parts: NDArray[np.object_] = field(default_factory=lambda: np.zeros(0, object), kw_only=True)
    masks: Bools | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.named_parts) != len(self):
            object.__setattr__(self, "named_parts", np.empty(len(self), object))
            self.named_parts.fill(())

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: int | slice | Sequence[int] | NDArray[Any]) -> "Detections":
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        masks = None if self.masks is None else self.masks[chosen]
        return replace(self, masks=masks, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __repr__(self) -> str:
        shown = [*self[:5]._captions(), *["..."] * (len(self) > 5)]
        return f"<Detections: {self.error or ', '.join(shown) or 'none'}>"

    def _repr_jpeg_(self) -> bytes | None:
        """The picture that a notebook shows."""
        try:
            self._drawn(NOTEBOOK_SIDE).save(encoded := io.BytesIO(), "JPEG", quality=85)
        except InputError:
            return None
        return encoded.getvalue()

    @property
    def class_ids(self) -> Ints:
        """Each label's index in `classes`, which is the same in every image."""
        return _indices(self.labels, self.classes or sorted(set(self.labels.tolist())))

    def plot(self, parts: bool = False) -> Image.Image:
        """The image with each box, its caption and any mask drawn on it, and if asked for, the parts."""
        return self._drawn(None, parts)

    def crops(self) -> list[Image.Image]:
        """What each box holds, at the image's full resolution."""
        picture = self._picture(None)
        corners = np.hstack([np.floor(self.boxes[:, :2]), np.ceil(self.boxes[:, 2:])]).astype(int)
        return [picture.crop(box) for box in corners.clip(0, picture.size * 2).tolist()]

    def to_dict(self) -> dict[str, Any]:
        """The record that `levan detect` writes as JSON. Its `image` is None unless the source is a path."""
        from levan.datasets.writing import json_record

        name = os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None
        return json_record("", self) | {"image": name}

    def to_supervision(self, labels: Sequence[str] | None = None) -> Any:
        """The same as `supervision.Detections`, whose confidence is the score if the model is not calibrated.

        Class ids index `labels`, which are by default the detector's.
        """
        import supervision

        return supervision.Detections(
            xyxy=self.boxes,
            mask=self.masks,
            confidence=np.where(np.isnan(self.confidences), self.scores, self.confidences),
            class_id=self.class_ids if labels is None else _indices(self.labels, labels),
            data={"class_name": self.labels, "phrase": self.phrases, "score": self.scores},
        )

    def _picture(self, max_side: int | None) -> Image.Image:
        if self.error:
            raise InputError(self.error)
        return load_picture(self.source, max_side)

    def _drawn(self, max_side: int | None, parts: bool = False) -> Image.Image:
        from levan.images.drawing import draw_boxes, tint_masks

        picture = self._picture(max_side)
        scale = max(picture.size) / max(self.image_size) if max_side and any(self.image_size) else 1
        if self.masks is not None:
            tint_masks(picture, self.masks, self.class_ids.tolist())
        named = [part for parts_of_one in self.named_parts for part in parts_of_one]
        boxes = np.array([*self.boxes, *(part.box for part in named)]) * scale
        captions = [*self._captions(), *(part.phrase for part in named)]
        part_boxes = [*(self.parts * scale), *[()] * len(named)] if parts else None
        class_ids = [*self.class_ids.tolist(), *[len(self.classes)] * len(named)]
        return draw_boxes(picture, boxes, captions, part_boxes, class_ids)

    def _captions(self) -> list[str]:
        """The figure stands by the label, since it says nothing of whether the phrase is right."""
        captions = []
        for label, phrase, score, confidence in zip(
            self.labels, self.phrases, self.scores, self.confidences, strict=True
        ):
            figure = f"{score:+.2f}" if np.isnan(confidence) else f"{confidence:.0%}"
            captions.append(f"{label} {figure}" + ("" if phrase == label else f" ({phrase})"))
        return captions


def _indices(labels: NDArray[np.str_], classes: Sequence[str]) -> Ints:
    places = {name: index for index, name in enumerate(classes)}
    if unknown := set(labels.tolist()) - places.keys():
        raise InputError(f"the label {min(unknown)!r} is not among the classes given")
    return np.array([places[label] for label in labels.tolist()], int)
