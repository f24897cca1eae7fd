"""Training a detector from boxed images."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import levan
from levan.arrays import Ints
from levan.datasets.precision import average_precision, match_boxes
from levan.datasets.reading import count_labels, read_dataset
from levan.datasets.samples import Sample, label_key
from levan.dpm.detection.detector import Detector
from levan.dpm.model import Model
from levan.dpm.training.calibration import calibrated
from levan.dpm.training.context import with_context
from levan.errors import InputError
from levan.features.deep.channels import Deep
from levan.images.identity import photo_ids
from levan.images.listing import list_images
from levan.images.loading import ImageLike
from levan.parallel.threads import one_blas_thread
from levan.runs.progress import track
from levan.supervised.checkpoints import Checkpoints
from levan.supervised.deep import DeepRecipe
from levan.supervised.hog import train_hog
from levan.supervised.options import Options, Trained
from levan.supervised.training_set import TooFewBoxes, TrainingSet, read_sizes, training_set

Background = str | os.PathLike[str] | Iterable[ImageLike] | None

logger = logging.getLogger(__name__)

TRIAL_PHOTOS = 50
# A model is for photos as large as this share of its own are, but small ones, such as crops, say nothing of that.
PHOTO_SIDE_QUANTILE, LEAST_PHOTO_SIDE = 0.9, 500


def train(
    images: str | os.PathLike[str] | Iterable[Sample] | Iterable[ImageLike],
    boxes: Iterable[ArrayLike] | None = None,
    *,
    background: Background = None,
    label: str | Iterable[str] | None = None,
    split: str | None = None,
    features: str = "hog",
    components: int | None = None,
    mirror: bool = True,
    memory_gb: float = 3.0,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Detector:
    """Trains one detector of every label of a data set, or of the objects that `boxes` marks in `images`.

    If it is interrupted, the same call resumes after the last finished label. Each model's `provenance["held out"]`
    gives its AP on photos that it did not train on. With several labels, it also learns what `context=True` needs.

    Parameters
    ----------
    images
        The path of a data set, or samples; or with `boxes`, paths, PIL images or RGB arrays.
    boxes
        For each image, rows of x1, y1, x2, y2: one for every object in it, or none. The rest of it is negative.
    background
        A folder, or a list of folders and images, with further photos that show none of the objects.
    label
        Which of a data set's labels to train, if not all. With `boxes`, the name of the object.
    split
        Of a data set's path: by default trainval, or else train.
    features
        "hog", or "deep" for those of a small network, which need far fewer photos.
    components
        How many shapes a HOG model learns, mirror images aside. By default 1 to 3, as the number of boxes allows.
    mirror
        Also find the object's mirror image. Turn it off for logos and text.
    memory_gb
        The cache of examples, the size of photos and the threads are limited to stay within this, however many images
        there are.
    random_state, n_jobs
        The same seed gives the same detector with any number of threads.
    """
    options = Options(features, components, mirror, memory_gb, random_state, n_jobs)
    is_path = isinstance(images, str | os.PathLike)
    if split is not None and not is_path:
        raise InputError("a split can be named only with the path of a data set")
    if boxes is not None:
        label = "object" if label is None else label
        samples, labels = _boxed_samples(images, boxes, label), [str(label)]
    else:
        samples = read_dataset(images, split, purpose="train") if is_path else _listed_samples(images)  # type: ignore[arg-type]
        labels = _chosen_labels(samples, label)
    samples += map(Sample, _background_images(background))
    with one_blas_thread():
        return Detector(_train_labels(samples, labels, options, may_skip=label is None))


def _train_labels(samples: Sequence[Sample], labels: Sequence[str], options: Options, may_skip: bool) -> list[Model]:
    """With `may_skip`, a label that has too few boxes is reported and left out, unless all are."""
    sizes = read_sizes(samples)
    recipe = _recipe((training_set(samples, sizes, label) for label in labels), options)
    ids = photo_ids((sample.image for sample in track(samples, "Reading photos")), options.n_jobs)
    checkpoints = Checkpoints(samples, ids, labels, options)
    finished, n_skipped = [], 0
    for label in track(labels, "Training labels"):
        if resumed := checkpoints.load(label):
            logger.info("Resuming: %r is already trained", label)
            finished.append(resumed)
            continue
        try:
            trained = recipe(training_set(samples, sizes, label))
        except TooFewBoxes as error:
            if not may_skip or (n_skipped := n_skipped + 1) == len(labels):
                raise
            logger.warning("skipped: %s", error)
            continue
        finished.append((_finished(trained, ids), trained.held_out))
        if len(labels) > 1:
            checkpoints.save(*finished[-1])
    models, held_out = zip(*finished, strict=True)
    rescoring = with_context(models, held_out) if len(models) > 1 else list(models)
    checkpoints.remove()
    return rescoring


def _recipe(sets: Iterable[TrainingSet], options: Options) -> Callable[[TrainingSet], Trained]:
    """What trains each label of these sets. Deep models share their features, so that recipe sees all sets first."""
    return DeepRecipe(sets, options) if options.features == Deep.name else partial(train_hog, options=options)


def _finished(trained: Trained, training_photos: Ints) -> Model:
    """The model with its confidences, the size of photo that it is for, and the record of its training."""
    data, held_out = trained.data, trained.held_out
    ap = None
    if held_out.n_objects:
        ap = average_precision(held_out.scores, held_out.is_right, held_out.n_objects, eleven_point=True)
    provenance = {
        "method": "trained with boxes",
        "levan": levan.__version__,
        "data": {"photos": len(data.photos), "boxes": data.box_count, "boxes left out": data.left_out_counts},
        "settings": asdict(trained.settings),
        "held out": {"ap": ap, "objects": held_out.n_objects, "photos": held_out.n_photos},
    }
    sides = [side for side, usable in zip(data.used_sides(), data.usable, strict=True) if usable.any()]
    photo_side = trained.model.photo_side or max(round(np.quantile(sides, PHOTO_SIDE_QUANTILE)), LEAST_PHOTO_SIDE)
    model = calibrated(trained.model, held_out)
    model = replace(model, provenance=provenance, photo_side=photo_side, training_photos=training_photos)
    if not ap and not _finds_an_object(Detector([model], cached=True), data):
        logger.warning(
            "the detector finds no %s even in its training photos; are the boxes in the right place?", data.label
        )
    return model


def _finds_an_object(detector: Detector, data: TrainingSet) -> bool:
    holders = [photo for photo, usable in zip(data.photos, data.usable, strict=True) if usable.any()]
    opened = filter(None, (photo.open() for photo in holders[:TRIAL_PHOTOS]))
    best = ((detector.detect(pixels, max_detections=1, n_jobs=1).boxes, boxes) for pixels, boxes in opened)
    return any(match_boxes(found, boxes)[0].any() for found, boxes in best)


def _boxed_samples(images: Any, boxes: Iterable[Any], label: Any) -> list[Sample]:
    if isinstance(images, str | bytes | os.PathLike):
        raise InputError("with boxes, images must be a list of paths, PIL images or arrays")
    if not isinstance(label, str):
        raise InputError(f"with boxes, the label must be one name, got {label!r}")
    images, boxes = list(images), list(boxes)
    if len(images) != len(boxes):
        raise InputError(f"got {len(images)} images but {len(boxes)} lists of boxes")
    counts = (np.array(rows, object, ndmin=2).size // 4 for rows in boxes)
    return [Sample(image, rows, (label,) * n) for image, rows, n in zip(images, boxes, counts, strict=True)]


def _listed_samples(items: Any) -> list[Sample]:
    samples = list(items) if isinstance(items, Iterable) else [items]
    if not all(isinstance(sample, Sample) for sample in samples):
        raise InputError("give the path of a data set, a list of levan.Sample, or images and their boxes")
    return samples


def _chosen_labels(samples: Sequence[Sample], wanted: str | Iterable[str] | None) -> list[str]:
    """All labels in alphabetical order, or the wanted ones, each once, as the user spells and orders them."""
    counts = count_labels(samples)
    if not counts:
        raise InputError("the data set has no boxes to train on")
    if wanted is None:
        return sorted(counts, key=label_key)
    labels = {label_key(name): name for name in map(str, [wanted] if isinstance(wanted, str) else wanted)}
    if not labels:
        raise InputError("the list of labels is empty; leave it out to train all")
    if absent := [labels[key] for key in labels if key not in map(label_key, counts)]:
        present = ", ".join(f"{name} ({count})" for name, count in counts.most_common(40))
        raise InputError(f"the data set's labels are {present}: {absent[0]!r} is not among them")
    return list(labels.values())


def _background_images(background: Background) -> list[ImageLike]:
    if isinstance(background, str | os.PathLike):
        if not (images := list_images(background)):
            raise InputError(f"there is no image in the background folder {os.fspath(background)}")
        return list(images)
    return [
        image
        for item in (() if background is None else background)
        for image in (
            _background_images(item) if isinstance(item, str | os.PathLike) and Path(item).is_dir() else [item]
        )
    ]
