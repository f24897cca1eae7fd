"""Co-segments each component's aligned instances (section 5 of the paper), and keeps the shape that they share.

Each instance is segmented by its own colours, starting from the component's shape, and the shape becomes the mean of
those masks. It starts as the ellipse in the box. A component that has no instances of its own gets the mean shape.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levan.arrays import Floats
from levan.dpm.appearance import SHAPE_SIZE, Appearance
from levan.dpm.detection.masks import BoxView, plain_shape
from levan.images.loading import load_image
from levan.images.segmentation import probability
from levan.parallel.threads import thread_map
from levan.runs.progress import track
from levan.webly.run.results import Example, Instance
from levan.webly.stages import MASK_SIDE, Trained

ROUNDS, MOST_INSTANCES = 3, 40
PHOTO_SIDE = 256


def with_shapes(trained: Trained, n_jobs: int | None) -> Trained:
    """Adds a shape for each component to the model, and the mask of each instance."""
    examples = [example for example in trained.examples if example.instances]
    views = list(thread_map(_views, examples, n_jobs))
    members: list[list[tuple[Instance, BoxView]]] = [[] for _ in range(trained.model.mirror_pairs[-1] + 1)]
    for example, own in zip(examples, views, strict=True):
        for instance, view in zip(example.instances, own, strict=True):
            members[instance.component].append((instance, view))
    shapes = np.array(list(track(thread_map(shared_shape, members, n_jobs), "Segmenting instances", len(members))))
    has_instances = np.array([bool(own) for own in members])
    usual = shapes[has_instances].mean(axis=0)
    shapes[~has_instances] = (usual + usual[:, ::-1]) / 2
    masks = {
        example.photo: [
            view.mask(view.segment_by_shape(_facing(shapes[instance.component], instance)))
            for instance, view in zip(example.instances, own, strict=True)
        ]
        for example, own in zip(examples, views, strict=True)
    }
    return replace(trained, model=replace(trained.model, appearance=Appearance(shapes)), masks=masks)


def shared_shape(members: Sequence[tuple[Instance, BoxView]]) -> Floats:
    """The chance that each place in the box is the object's, from the best of a component's instances."""
    shape, best = plain_shape(), sorted(members, key=lambda member: -member[0].score)[:MOST_INSTANCES]
    for _ in range(ROUNDS):
        chances = [plain_shape()]
        for instance, view in best:
            odds = view.segment_by_shape(_facing(shape, instance))
            chances.append(_facing(view.within_box(probability(odds), (SHAPE_SIZE, SHAPE_SIZE)), instance))
        shape = np.mean(chances, axis=0).clip(0, 1)
    return shape


def _views(example: Example) -> list[BoxView]:
    pixels = load_image(example.photo.path, PHOTO_SIDE)
    return [BoxView(pixels, np.clip(instance.box, 0, 1), MASK_SIDE) for instance in example.instances]


def _facing(shape: Floats, instance: Instance) -> Floats:
    return shape[:, ::-1] if instance.is_mirrored else shape
