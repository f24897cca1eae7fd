"""Training a detector from boxed images."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import levan
from levan.checks import whole_number
from levan.datasets.precision import match_boxes
from levan.datasets.samples import Sample
from levan.dpm.detection.detector import Detector
from levan.errors import InputError
from levan.images.listing import list_images
from levan.images.loading import ImageLike
from levan.parallel.threads import one_blas_thread, thread_count
from levan.supervised.census import MOST_SIDE, Census, take_census
from levan.supervised.recipe import Recipe, Training

Background = str | os.PathLike[str] | Iterable[ImageLike] | None

logger = logging.getLogger(__name__)

TRIAL_PHOTOS = 50
LEAST_MEMORY_GB = 1.0
# The libraries, the whitening, and examples on their way to the cache.
OVERHEAD_BYTES = 5e8
LARGEST_CACHE_BYTES = 6e8
# A scan, at the photo's own resolution and with the extra octave.
PIXEL_BYTES, FINE_PIXEL_BYTES = 120, 480


def train(
    images: Iterable[ImageLike],
    boxes: Iterable[ArrayLike],
    *,
    background: Background = None,
    label: str = "object",
    components: int | None = None,
    mirror: bool = True,
    memory_gb: float = 3.0,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Detector:
    """Trains a detector on images and the boxes of the objects in each.

    Parameters
    ----------
    images
        Paths, PIL images or RGB arrays.
    boxes
        For each image, rows of x1, y1, x2, y2: one for every object in it, or none. The rest of it is negative.
    background
        A folder or a list of further images without the object.
    components
        How many shapes to learn, mirror images aside. By default 1 to 3, as the number of boxes allows.
    mirror
        Also find the object's mirror image. Turn it off for logos and text.
    memory_gb
        The cache of examples, the size of photos and the threads are limited to stay within this, however many images
        there are.
    random_state, n_jobs
        The same seed gives the same detector with any number of threads.
    """
    if isinstance(images, str | bytes | os.PathLike):
        raise InputError("images must be a list of paths, PIL images or arrays")
    images, boxes = list(images), list(boxes)
    if len(images) != len(boxes):
        raise InputError(f"got {len(images)} images but {len(boxes)} lists of boxes")
    samples = [_sample(image, own, label) for image, own in zip(images, boxes, strict=True)]
    return train_samples(
        samples,
        label,
        background=background,
        components=components,
        mirror=mirror,
        memory_gb=memory_gb,
        random_state=random_state,
        n_jobs=n_jobs,
    )


def train_samples(
    samples: Sequence[Sample],
    label: str,
    *,
    background: Background = None,
    components: int | None = None,
    mirror: bool = True,
    memory_gb: float = 3.0,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Detector:
    """As `train`, on the boxes of one label in a data set."""
    if not memory_gb >= LEAST_MEMORY_GB:
        raise InputError(f"training needs at least {LEAST_MEMORY_GB:g} GB of memory, got a limit of {memory_gb}")
    whole_number("random_state", random_state, 0, 2**32 - 1)
    if isinstance(background, str | os.PathLike):
        if not (others := list_images(background)):
            raise InputError(f"there is no image in the background folder {os.fspath(background)}")
        background = others
    spare = memory_gb * 1e9 - OVERHEAD_BYTES
    cache_bytes = min(spare / 2, LARGEST_CACHE_BYTES)
    most_side = min(((spare - cache_bytes) / FINE_PIXEL_BYTES) ** 0.5, MOST_SIDE)
    census = take_census([*samples, *map(Sample, () if background is None else background)], label, most_side)
    if components is None:
        components = min(max(census.box_count // 15, 1), 3)
    whole_number("components", components, 1, min(census.box_count // 2, 32))

    recipe = Recipe(components, mirror, random_state, copies=2 * min(max(100 // census.box_count, 1), 3))
    pixels = max(photo.max_side for photo in census.photos) ** 2
    scans = (spare - cache_bytes) / (pixels * (FINE_PIXEL_BYTES if census.extra_octave else PIXEL_BYTES))
    threads = int(max(min(thread_count(n_jobs), scans), 1))
    training = Training(census, recipe, cache_bytes, threads)
    minutes = ceil(training.expected_seconds() / threads / 60)
    logger.info("Training should take about %d min on %d of this machine's cores", minutes, threads)
    with one_blas_thread():
        model = training.run(label)
    data = {"photos": len(census.photos), "boxes": census.box_count, "boxes left out": census.left_out}
    provenance = {"method": "trained with boxes", "levan": levan.__version__, "data": data, "settings": asdict(recipe)}
    detector = Detector([replace(model, provenance=provenance)])
    if not _finds_an_object(detector, census):
        logger.warning("the detector finds no %s even in its training photos; are the boxes in the right place?", label)
    return detector


def _finds_an_object(detector: Detector, census: Census) -> bool:
    holders = [photo for photo, usable in zip(census.photos, census.usable, strict=True) if usable.any()]
    opened = filter(None, (photo.open() for photo in holders[:TRIAL_PHOTOS]))
    best = ((detector.detect(pixels, max_detections=1, n_jobs=1).boxes, boxes) for pixels, boxes in opened)
    return any(match_boxes(found, boxes)[0].any() for found, boxes in best)


def _sample(image: ImageLike, boxes: Any, label: str) -> Sample:
    count = np.array(boxes, object, ndmin=2).size // 4
    return Sample(image, boxes, (label,) * count)
