"""A deep model from scenes: first its head, then its filter by the latent trainer, and then its box prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from levan.arrays import Bools, Floats, Ints
from levan.dpm.detection.placements import Placements
from levan.dpm.detection.scanning import Scanner
from levan.dpm.detection.window_scanning import MappedImage, unscored_placements
from levan.dpm.model import Component, Model, mirror_edges
from levan.dpm.training.deep.head import train_head
from levan.dpm.training.deep.scenes import DeepSettings, Scene
from levan.dpm.training.mining import HARD_SCORE
from levan.dpm.training.photos import Photo
from levan.dpm.training.trainer import LatentTrainer, Positives, Round
from levan.features.deep.channels import BINS, Deep, Head, head_inputs, window_features
from levan.features.deep.encoding import STEPS, USUAL_SIDE
from levan.images.boxes import clip, iou

# Each object gives several positives, whose edges are moved by this share of its size. Fewer objects give more each.
POSITIVE_JITTER, WANTED_POSITIVES, LEAST_COPIES, MOST_COPIES = 0.06, 800, 2, 12
# Box prediction learns from looser copies, and from the windows that the model finds near an object.
LOOSE_JITTER, FOUND_A_SCENE, NEAR_OVERLAP, MOST_REGRESSED = 0.15, 15, 0.3, 6000
LEAST_SIDE = 0.05  # of a window, in cells
FEW_HOLDERS, MORE_VISITS = 60, 2
SCENE_RIDGE = 500
VOTER_INTERVAL = 5  # there is no pyramid; at this interval each window has one whole vote


def fit_model(
    scenes: Sequence[Scene],
    label: str,
    settings: DeepSettings,
    *,
    negatives: Floats | None = None,
    scene: Floats | None = None,
    cache_bytes: float = 2e8,
    n_jobs: int | None = 1,
) -> Model:
    """A model that is not yet calibrated. `negatives` are more background for its head, as `head_inputs`.

    `scene` comes from `scene_weights`. Besides the cache of examples it holds each scene's map, 320 bytes a cell.
    """
    rng = np.random.default_rng(settings.random_state)
    features = Deep(settings.side, *train_head(scenes, settings, rng, negatives), symmetric=settings.mirror)
    head = Head(features)
    photos = [_MappedPhoto.of(one, head) for one in scenes]
    n_objects = sum(len(one.boxes) for one in scenes)
    settings = replace(
        settings,
        copies=1 + int(np.clip(WANTED_POSITIVES // n_objects, LEAST_COPIES, MOST_COPIES)),
        positive_weight=max(settings.positive_weight, settings.least_total_weight / n_objects),
    )
    positives = _JitteredPositives(scenes, [photo.image for photo in photos], features, settings, rng)
    first = Model(
        label,
        (positives.first_component(),),
        interval=VOTER_INTERVAL,
        voting=True,
        nesting=True,
        features=features,
        photo_side=photo_side(settings.side),
    )
    trainer = LatentTrainer(photos, positives, settings, cache_bytes, n_jobs)
    model = trainer.train(first, *_mining_order(scenes, rng), rng)
    return model if scene is None else replace(model, features=replace(features, scene=settings.scene_gain * scene))


def _mining_order(scenes: Sequence[Scene], rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The scenes that the rounds mine, and those that the final one adds.

    Only scenes with objects teach that a piece of an object is no object, and one visit to a few does not settle that.
    """
    holders = np.flatnonzero([len(scene.boxes) for scene in scenes])
    again = holders if len(holders) <= FEW_HOLDERS else holders[:0]
    return rng.permutation(np.concatenate([np.arange(len(scenes)), np.tile(again, MORE_VISITS)])), again


def scene_weights(summaries: NDArray[np.int8], has_objects: Bools) -> Floats:
    """Ridge regression from photos' class tokens to whether they show the object, with the bias last.

    It gives 0 for the mean photo, and for every photo if all show the object.
    """
    tokens = summaries.astype(np.float32) / STEPS
    mean = tokens.mean(axis=0)
    tokens -= mean
    gram = tokens.T @ tokens + SCENE_RIDGE * np.eye(len(mean))
    weights = linalg.solve(gram, tokens.T @ has_objects.astype(np.float32), assume_a="pos")
    return np.append(weights, -mean @ weights)


def photo_side(side: int) -> int:
    """The longer side at which photos are decoded for the network: a little more than it sees."""
    return round(side * 500 / USUAL_SIDE)


@dataclass(eq=False)
class _MappedPhoto(Photo):
    """A scene as the latent trainer takes it. Its image is its channel map."""

    image: Any

    @staticmethod
    def of(scene: Scene, head: Head) -> "_MappedPhoto":
        boxes = np.concatenate([scene.boxes, scene.ignored, scene.crowds])
        is_crowd = np.arange(len(boxes)) >= len(boxes) - len(scene.crowds)
        return _MappedPhoto(MappedImage(head.channel_map(head_inputs(scene.encoding.codes))), boxes, is_crowd=is_crowd)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def open(self) -> tuple[Any, Floats]:
        return self.image, self.boxes


class _JitteredPositives(Positives):
    """Each object's box, and windows near it. Any window can be pooled, so none has to be searched for."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        maps: Sequence[MappedImage],
        features: Deep,
        settings: DeepSettings,
        rng: np.random.Generator,
    ) -> None:
        self._holders = [(index, scene, maps[index]) for index, scene in enumerate(scenes) if len(scene.boxes)]
        self._features, self._settings, self._rng = features, settings, rng
        self._placed = [(index, self._positives(scene, image)) for index, scene, image in self._holders]

    def first_component(self) -> Component:
        """The mean positive, which scores 1."""
        mean = np.concatenate([found.features for _, found in self._placed]).mean(axis=0)
        return Component(2 * mean.reshape(BINS, BINS, -1) / (mean @ mean), np.array([-1.0]))

    def place(self, model: Model, round_: Round) -> Iterator[tuple[int, Placements]]:
        return iter(self._placed)

    def refine(self, model: Model) -> Model:
        """Adds box prediction: ridge regression from a window's features to its object's edges."""
        inputs, shifts = self._regression_examples(model)
        gram, products = inputs.T @ inputs, inputs.T @ shifts
        if self._settings.mirror:  # as if each example's mirror image had been added, at half the weight
            gram = (gram + self._mirrored(self._mirrored(gram).T)) / 2
            products = (products + mirror_edges(self._mirrored(products.T)).T.astype(np.float32)) / 2
        gram[np.diag_indices_from(gram)] += self._settings.ridge
        box_filters = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), products).T
        return replace(model, components=(replace(model.components[0], box_filters=box_filters),))

    def _positives(self, scene: Scene, image: MappedImage) -> Placements:
        copies = round(self._settings.copies * scene.weight)
        near = self._jittered(scene, max(copies - 1, 0), POSITIVE_JITTER)
        windows = np.r_[scene.boxes, near[iou(near, scene.boxes).max(axis=1) > self._settings.positive_overlap]]
        return unscored_placements(windows, self._features.examples(window_features(image.values, windows)))

    def _jittered(self, scene: Scene, copies: int, deviation: float) -> Floats:
        boxes = np.repeat(scene.boxes, copies, axis=0)
        boxes = clip(boxes + self._rng.normal(0, deviation, boxes.shape) * _spans(boxes), scene.size)
        return np.asarray(boxes[_spans(boxes).min(axis=1) > LEAST_SIDE])

    def _regression_examples(self, model: Model) -> tuple[Floats, Floats]:
        """Rows of features with a constant 1, and of shifts. Both are weighted by the window's overlap."""
        scanner, batch, total = Scanner([model]), [], 0
        for number in self._rng.permutation(len(self._holders)):
            _, scene, image = self._holders[number]
            found = scanner.scan(image, 1, threshold=HARD_SCORE, limit=FOUND_A_SCENE)
            windows = np.r_[found.windows, self._jittered(scene, 2 * self._settings.copies, LOOSE_JITTER)]
            overlaps = iou(windows, scene.boxes)
            is_near = overlaps.max(axis=1) > NEAR_OVERLAP
            windows, overlaps = windows[is_near], overlaps[is_near]
            shifts = (scene.boxes[overlaps.argmax(axis=1)] - windows) / _spans(windows)
            inputs = window_features(image.values, windows).reshape(len(windows), model.components[0].root.size)
            rows = np.column_stack([inputs, np.ones(len(windows), np.float32), shifts.astype(np.float32)])
            batch.append(rows * (overlaps.max(axis=1, keepdims=True) / 0.6).astype(np.float32))
            total += len(rows)
            if total >= MOST_REGRESSED:
                break
        rows = np.concatenate(batch)
        return np.ascontiguousarray(rows[:, :-4]), rows[:, -4:]

    def _mirrored(self, rows: Floats) -> Floats:
        """The mirror images of rows of features with a constant."""
        windows = rows[:, :-1].reshape(len(rows), BINS, BINS, -1)
        return np.column_stack([self._features.mirror(windows).reshape(len(rows), -1), rows[:, -1]])


def _spans(boxes: Floats) -> Floats:
    """Each box's width, height, width and height."""
    return np.tile(boxes[:, 2:] - boxes[:, :2], 2)
